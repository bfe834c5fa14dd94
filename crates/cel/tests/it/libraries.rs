//! The functions that Kubernetes adds to the language.

use crate::check;

#[test]
fn strings() {
    check(
        r#"
        [self.text.size(), self.text.indexOf('l'), self.text.lastIndexOf('l'), self.text.lastIndexOf('l', 2)] => [5,2,3,2]
        [self.text.indexOf('l', 3), self.text.indexOf('l', 30), self.text.indexOf('z')] => [3,-1,-1]
        self.text.charAt(1) + self.text.charAt(5) + self.text.substring(1, 3).upperAscii() => "ééL"
        self.text.substring(6) => error: index out of range: 6
        self.text.substring(3, 2) => error: invalid substring range
        ' A '.trim().lowerAscii() + self.text.replace('', '-', 2) => "a-h-éllo"
        ['a,b,c'.split(',', 2), 'abc'.split('', 2), ''.split(','), 'a'.split('', 0)] => [["a","b,c"],["a","bc"],[""],[]]
        self.words.join(', ') + strings.quote('\n') => "b, a\"\\n\""
        "#,
    );
}

#[test]
fn templates() {
    check(
        r#"
        '%s %d %x %X %o %b %%'.format([self.text, -3, -255, 'hi', 8, true]) => "héllo -3 -ff 6869 10 1 %"
        '%.2f %e'.format([1234567.891, 1052.0329]) => "1,234,567.89 1.052033×10⁰³"
        '%s'.format([['a', 2.5, null, {'b': 1, 2: true}]]) == '["a", 2.500000, null, {"b":1, 2:true}]'
        '%d'.format(['a']) => refused: cannot format a value of type string
        '%d'.format([dyn('a')]) => error: cannot format a value of type string
        '%s'.format([[self.here]]) => refused: cannot format
        '%s'.format([1, 2]) => refused: too many arguments
        '%s %s'.format([1]) => refused: too few arguments
        '%q'.format([1]) => refused: unrecognized formatting clause
        "#,
    );
}

#[test]
fn patterns() {
    check(
        r#"
        self.text.find('l+') + self.text.find('z') => "ll"
        'a1b22'.findAll('\\d+') + 'aaa'.findAll('a', 2) => ["1","22","a","a"]
        !self.text.matches('^\\w+$') && self.text.matches('h\\b') && self.text.matches('(?i)^H\\pL+$')
        'a{,2}]'.matches('^a{,2}]$') && '<'.matches('\\<') && 'A'.matches('\\101') && 'a.'.matches('^\\Qa.\\E$')
        '&'.matches('[a&&b]') && '['.matches('[[]') && ']'.matches('[]]') && '-'.matches('[\\w-.]')
        'a'.matches('^[[:alpha:]]$') && 'a'.matches('[\\p{^Greek}]') && 'ab'.matches('(?P<x>a)(?P<x>b)')
        ''.matches('(') => refused: invalid matches argument
        ''.matches('(' + self.text) => error: error parsing regexp
        ''.find('a**') => refused: nested repetition
        ''.matches('(a{100}){11}') => refused: invalid repeat count
        ''.matches('(?=a)') => refused: unsupported Perl syntax
        ''.matches('(a)\\1') => refused: invalid escape
        "#,
    );
}

#[test]
fn lists_and_sets() {
    check(
        r#"
        [self.numbers.sum(), self.numbers.min(), self.numbers.max(), [1, 2, 1].lastIndexOf(1)] => [6,1,3,2]
        self.numbers.isSorted() && !self.words.isSorted() && dyn([1.5]).sum() == 1.5
        self.numbers.filter(x, false).max() => error: max called on empty list
        sets.contains([1, 2], [2, 2]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])
        "#,
    );
}

#[test]
fn times() {
    check(
        r#"
        [self.time.getHours(), self.time.getHours('Asia/Tokyo'), self.time.getMinutes('-00:20')] => [8,17,40]
        [self.day.getMonth(), self.day.getDate(), self.day.getDayOfMonth(), self.day.getDayOfWeek()] => [1,29,28,4]
        [self.timeout.getMinutes(), duration('1.5s').getMilliseconds()] => [2880,1500]
        self.time.getHours('Mars/Olympus') => error: unknown time zone
        string(timestamp('9999-12-31T23:59:58Z') + duration('1s')) => "9999-12-31T23:59:59Z"
        timestamp('9999-12-31T23:59:59Z') + duration('1s') => error: timestamp overflow
        timestamp('9999-01-01T00:00:00Z') - self.day => error: overflow
        "#,
    );
}

#[test]
fn urls() {
    check(
        r#"
        [url('HTTPS://u:p@[::1]:80/a b#f')].map(u, [u.getScheme(), u.getHost(), u.getHostname(), u.getPort()])[0] => ["https","[::1]:80","::1","80"]
        url('/a b').getEscapedPath() + url('/a%2Fb').getEscapedPath() => "/a%20b/a%2Fb"
        url('/?x=1&x=2+3&y&z;w=1').getQuery() => {"x":["1","2 3"],"y":[""]}
        ['mailto:a@b', '/a', 'http://'].all(it, isURL(it))
        ['', 'a', '/%zz', 'http://a b', 'http://a:b', 'http://[x]/'].exists(it, isURL(it)) => false
        url('a') => error: URL parse error
        "#,
    );
}

#[test]
fn addresses() {
    check(
        r#"
        ip('10.0.0.1').family() == 4 && ip('10.0.0.1').isGlobalUnicast() && ip('::1').isLoopback()
        ip('ff02::1').isLinkLocalMulticast() && ip('169.254.0.1').isLinkLocalUnicast() && ip('::').isUnspecified()
        ip.isCanonical('2001:db8::1') && !ip.isCanonical('2001:DB8::1')
        isIP('01.2.3.4') || isIP('::ffff:1.2.3.4') || isIP('fe80::1%eth0') || isCIDR('1.2.3.4/08') => false
        cidr('10.0.0.9/8').containsIP('10.1.1.1') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))
        [string(cidr('10.0.0.9/8').masked()), string(cidr('10.0.0.9/8').ip())] => ["10.0.0.0/8","10.0.0.9"]
        cidr('::/0').containsIP('x') => error: not an IP address
        "#,
    );
}

#[test]
fn quantities() {
    check(
        r#"
        quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1') == quantity('1000m') && sign(quantity('-1')) == -1
        quantity('50k').add(20).sub(quantity('1k')).asInteger() => 49020
        ['1.5k', '1e3', '1Ti', '0'].all(it, quantity(it).isInteger())
        ['1000m', '1.5Gi', '1Pi', '10E'].exists(it, quantity(it).isInteger()) => false
        quantity('500m').asApproximateFloat() == 0.5 && !isQuantity('1 G')
        "#,
    );
}

#[test]
fn versions() {
    check(
        r#"
        semver('1.2.3-a.2').isLessThan(semver('1.2.3-a.10')) && semver('1.2.3-9').isLessThan(semver('1.2.3-a'))
        semver('1.2.3').compareTo(semver('1.2.3-z')) == 1 && semver('1.2.3+x') == semver('1.2.3')
        semver('v01.2', true).minor() => 2
        ['1.2', 'v1.2.3', '1.2.3-01', '1.2.3+'].exists(it, isSemver(it)) || isSemver('1.2-a', true) => false
        "#,
    );
}

#[test]
fn named_formats() {
    check(
        r#"
        format.dns1123Label().validate('a-').hasValue() && !format.dns1123LabelPrefix().validate('a-').hasValue()
        format.named('uuid').value().validate('123e4567e89b12d3a456426614174000') => null
        format.byte().validate('a').value() + format.date().validate('2023-02-29').value() => ["invalid base64","invalid date"]
        format.datetime().validate('2024-01-01t00:00:00z').hasValue() || format.named('x').hasValue() => false
        "#,
    );
}
