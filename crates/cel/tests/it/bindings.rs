//! What a caller supplies: old values, lazy variables, definitions and the authorizer.

use std::cell::{Cell, RefCell};

use keelson_cel::{AccessCheck, Authorizer, Bindings, Budget, Decision, Definition, Environment, Type};
use keelson_object::Value;

use crate::outcome;

pub(crate) fn define(sources: impl IntoIterator<Item = (String, String)>) -> Vec<Definition> {
    let mut definitions = Vec::new();
    for (name, source) in sources {
        let environment = Environment::new().variable("object", Type::DYN).definitions(&definitions);
        definitions.push(Definition { name: name.into(), program: environment.compile(&source).unwrap() });
    }
    definitions
}

#[test]
fn an_optional_old_self_is_none_until_it_is_bound() {
    let environment = Environment::for_rule(&Type::INT, true);
    let one = Value::Int(1);
    assert_eq!(outcome(&environment, "oldSelf.orValue(0)", &Bindings::new()), "0");
    assert_eq!(outcome(&environment, "oldSelf.orValue(0)", &Bindings::new().value("oldSelf", &one)), "1");
    assert!(environment.compile("oldSelf.hasValue()").unwrap().uses("oldSelf"));
    assert!(!environment.compile("[1].all(oldSelf, oldSelf == self)").unwrap().uses("oldSelf"));
}

#[test]
fn lazy_values_and_definitions_are_computed_once_and_only_if_read() {
    let sources =
        [("twice", "object * 2"), ("size", "quantity('1k').add(variables.twice)"), ("bad", "1 / 0")];
    let definitions = define(sources.map(|(name, source)| (name.into(), source.into())));
    let environment = Environment::new().definitions(&definitions);
    let calls = Cell::new(0);
    let compute = || Value::Int(calls.replace(calls.get() + 1) + 21);
    let bindings = Bindings::new().lazy("object", &compute).definitions(&definitions);
    assert_eq!(outcome(&environment, "true || variables.twice > 0", &bindings), "true");
    assert_eq!(calls.get(), 0);

    let program = environment.compile("variables.size.asInteger() == 1042").unwrap();
    let spent = [0, 1].map(|_| {
        let mut budget = Budget::for_request();
        assert_eq!(program.test(&bindings, &mut budget), Ok(true));
        Budget::for_request().remaining() - budget.remaining()
    });
    assert_eq!((calls.get(), spent), (1, [10, 4]));
    assert!(
        outcome(&environment, "variables.bad", &bindings)
            .contains("\"bad\" fails to evaluate: division by zero")
    );
    assert!(outcome(&environment, "variables.other", &bindings).contains("undefined field"));
}

#[derive(Default)]
struct Recorder(RefCell<Vec<AccessCheck>>);

impl Authorizer for Recorder {
    fn request_resource(&self) -> AccessCheck {
        AccessCheck { resource: "pods".into(), name: "web".into(), ..AccessCheck::default() }
    }

    fn check(&self, check: &AccessCheck) -> Decision {
        self.0.borrow_mut().push(check.clone());
        Decision { allowed: check.verb == "get", reason: "by rule".into(), error: None }
    }
}

#[test]
fn the_authorizer_is_asked_what_the_expression_put_together() {
    let recorder = Recorder::default();
    let ask =
        |source| outcome(&Environment::new().authorizer(), source, &Bindings::new().authorizer(&recorder));
    assert_eq!(ask("authorizer.requestResource.subresource('log').check('get').allowed()"), "true");
    assert_eq!(ask("authorizer.serviceAccount('n', 'a').path('/x').check('put').reason()"), "\"by rule\"");
    let blank = AccessCheck::default;
    let account = Some(("n".into(), "a".into()));
    let expected = [
        AccessCheck { verb: "get".into(), subresource: "log".into(), ..recorder.request_resource() },
        AccessCheck { verb: "put".into(), path: Some("/x".into()), service_account: account, ..blank() },
    ];
    assert_eq!(recorder.0.take(), expected);

    assert!(ask("authorizer.group('').check('get')").starts_with("refused"));
    assert!(ask("authorizer.group('').resource(' ')").contains("resource must not be empty"));
    assert!(ask("[1, 2, 3].all(x, authorizer.path('/').check('get').allowed())").contains("cost limit"));
    assert_eq!(recorder.0.take().len(), 2);
}
