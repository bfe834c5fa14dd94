//! The language itself: syntax, types, operators and macros.

use crate::check;

#[test]
fn literals() {
    check(
        r#"
        [0x1F, -9223372036854775808, - 2, --3,] => [31,-9223372036854775808,-2,3]
        [.5, 1e3, 2.5E-1] == [0.5, 1000.0, 0.25]
        7u == uint(7) // and a comment
        "\x41\101\u0041\U00000041\t" => "AAAA\t"
        r'\n' + """a"b""" => "\\na\"b"
        size(b'\xff\377é') => 4
        {'a': 1, 'a': 2} => {"a":2}
        9223372036854775808 => refused: invalid int literal
        1e999 => refused: invalid double literal
        '\ud800' => refused: invalid unicode code point
        '\q' => refused: invalid escape
        'open => refused: no closing quote
        1 + => refused: 1:4: Syntax error: found '<EOF>'
        [1 2] => refused: found '2', expected ']'
        size(1,) => refused: expected an expression
        1 = 1 => refused: starts no token
        package => refused: reserved identifier
        "#,
    );
}

#[test]
fn types() {
    check(
        r#"
        1 == 1.0 => refused: no matching overload for '_==_' applied to '(int, double)'
        dyn(1) == 1.0 && 1 < 1.5 && -1 < 1u
        true ? 1 : 'a' => refused: no matching overload for '_?_:_'
        true && 1 => refused: expected type 'bool' but found 'int'
        [1, 'a'] => refused: 1:5: expected type 'int' but found 'string'
        {1: 'a', 2: dyn(1)} => refused: expected type 'string' but found 'dyn'
        [[], [1]] => [[],[1]]
        [].map(x, x + 1) => []
        nothing => refused: undeclared reference to 'nothing'
        'a'.nothing() => refused: undeclared reference to 'nothing'
        (1).field => refused: does not support field selection
        1.all(x, true) => refused: cannot be range
        [1].all(x.y, true) => refused: must be a simple name
        [1].all(x, x) => refused: expected type 'bool'
        has(self) => refused: invalid argument to has()
        cel.bind(x, 1, x) => refused: undeclared reference
        type(1) == int && type([]) == list && type(type(1)) == type && type(duration('1s')) == google.protobuf.Duration
        dyn('a') + 1 => error: no such overload
        "#,
    );
}

#[test]
fn operators() {
    check(
        r#"
        1 + 2 * 3 - 7 / 2 % 2 => 6
        false ? 1 : true ? 2 : 3 => 2
        9223372036854775807 + 1 => error: overflow
        -9223372036854775808 / -1 => error: overflow
        -9223372036854775808 % -1 => error: overflow
        18446744073709551615u * 18446744073709551615u => error: overflow
        0u - 1u => error: overflow
        1 / 0 => error: division by zero
        1 / 0 == 1 || true
        1 / 0 == 1 && false => false
        1 / 0 == 1 && true => error: division by zero
        0.0 / 0.0 != 0.0 / 0.0
        0.0 / 0.0 < 1.0 => error: NaN
        'a' < 'b' && b'a' <= b'a' && true > false
        2 in [1, 2] && !(3 in []) && 'a' in {'a': 1} && dyn(2.0) in [2]
        {1: 'a'}[dyn(1u)] == 'a' && [7][dyn(0.0)] == 7
        [1][1] => error: index out of bounds: 1
        {'a': 1}.b => error: no such key: b
        dyn({})[null] => refused: cannot be an index
        "#,
    );
}

#[test]
fn conversions() {
    check(
        r#"
        [int('-7'), int(2.9), int(7u), int(timestamp('1970-01-01T00:01:00Z'))] => [-7,2,7,60]
        [string(1e6), string(123456.5), string(0.00001), string(duration('90s'))] => ["1e+06","123456.5","1e-05","90s"]
        bool('T') && double('1.5') == 1.5 && string(bytes('é')) == 'é'
        int('x') => refused: invalid int argument
        int(self.text) => error: type conversion error
        uint(-self.count) => error: overflow
        int(1e19 * self.ratio) => error: overflow
        duration('1 day') => refused: invalid duration argument
        timestamp('2024-02-30T00:00:00Z') => refused: invalid timestamp argument
        "#,
    );
}

#[test]
fn comprehensions() {
    check(
        r#"
        [1, 2].all(x, x > 0) && [1, 2].exists(x, x > 1) && ![1, 2].exists_one(x, x > 0)
        [0, 1].all(x, 1 / x == 5) => false
        [0, 1].all(x, 1 / x == 1) => error: division by zero
        [1, 2, 3].filter(x, x != 2).map(x, x > 1, x * 2) => [6]
        {'a': 1}.map(k, k + k) => ["aa"]
        [[1], [2]].map(x, x.map(x, x + 1)) => [[2],[3]]
        ['a', 'b'].existsOne(i, v, i == 1 && v == 'b')
        ['a', 'b'].transformList(i, v, i > 0, v + string(i)) => ["b1"]
        {'a': 1}.transformMap(k, v, v + 1) => {"a":2}
        {'a': 'x'}.transformMapEntry(k, v, {v: k}) => {"x":"a"}
        [1, 2].transformMapEntry(i, v, {'same': v}) => error: key same already exists
        [1].all(x, x, true) => refused: different names
        "#,
    );
}

#[test]
fn optionals() {
    check(
        r#"
        self.?absent.orValue('x') + self.?here.x.value() => "xx"
        self.?absent.or(self.?text).optMap(s, s.size()) == optional.of(5)
        self.?here.optFlatMap(it, it.?y).hasValue() => false
        optional.of(1).orValue(1 / 0) => 1
        self.?absent.value() => error: dereference
        [?self.?absent, ?self.words[?0], ?self.words[?9]] => ["b"]
        {?'a': self.labels[?'z'], ?'b': optional.ofNonZeroValue('')} => {}
        optional.unwrap([[1].first(), [].last()]) => [1]
        has(self.?here.y) => false
        self.free.nothing[?'a'].hasValue() => false
        [?1] => refused: expected an optional
        "#,
    );
}
