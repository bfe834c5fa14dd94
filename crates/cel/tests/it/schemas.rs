//! Objects, as their declared types show them.

use crate::check;

#[test]
fn fields() {
    check(
        r#"
        self.a__dash__b__dot__c__slash__d__underscores__e => 1
        self.a__dash__b__dot__c__slash__d__e => refused: undefined field
        self.namespace == self.__namespace__
        self.labels['a-b'] + self.labels.k => "wv"
        has(self.text) && !has(self.absent) && !has(self.__null__) && !has(self.labels.z)
        self.absent => error: no such key: absent
        self.here.unknown => refused: undefined field 'unknown'
        dyn(self.here).unknown => error: no such key
        self.here == self.there => refused: no matching overload
        dyn(self.here) == self.there => false
        self.mistyped => error: invalid data, expected int
        self.free.list => [1,2.5,null]
        has(self.free.nothing) && self.free.nothing == null
        "#,
    );
}

#[test]
fn formats() {
    check(
        r#"
        type(self.ratio) == double && self.ratio == 2.0
        type(self.port) == string && self.port != 5
        self.port > 1 => error: no such overload
        self.key == b'hi'
        self.timeout == duration('48h')
        self.time - self.day == duration('8h0.5s')
        string(self.time) => "2024-02-29T10:00:00.5+02:00"
        "#,
    );
}

#[test]
fn list_types() {
    check(
        r#"
        self.set == [2, 1] && [2, 1] != self.set && self.numbers != [3, 2, 1]
        self.set + [3, 2, 3] => [1,2,3]
        self.numbers + [3] => [1,2,3,3]
        self.routes == [self.routes[1], self.routes[0]]
        (self.routes + self.routes).map(route, route.name) => ["a","b"]
        "#,
    );
}
