//! Makes a user of a verified token's claims, and checks both against the configured rules.

use std::cell::LazyCell;

use keelson_cel::{Environment, Type};
use keelson_config::Setting;
use keelson_object::{Map, Str, Value, names};
use keelson_registry::UserInfo;
use serde_json::Value as Json;

use crate::config::check_distinct;
use crate::expression::{Expression, list_of, object};
use crate::identity::{CREDENTIAL_ID, authenticated};

const CLAIMS: &str = "claims";
const USER: &str = "user";

pub(super) struct Mapping {
    required_claims: Vec<(Str, Str)>,
    claim_rules: Vec<Rule>,
    username: Source,
    groups: Option<Source>,
    uid: Option<Source>,
    extra: Vec<(Str, Expression)>,
    user_rules: Vec<Rule>,
}

enum Source {
    Claim { name: Str, prefix: Str },
    Expression(Expression),
}

struct Rule {
    condition: Expression,
    message: Str,
}

impl Mapping {
    pub(super) fn read(
        claim_rules: &Setting<'_>,
        mappings: &Setting<'_>,
        user_rules: &Setting<'_>,
    ) -> Result<Self, String> {
        let claims = Environment::new().variable(CLAIMS, Type::map(Type::ANY, None)).keys_as_fields();
        let strings = list_of(Type::STRING);
        let user =
            object(&["username", "uid"], [("groups", strings.clone()), ("extra", Type::map(strings, None))]);
        let user = Environment::new().variable(USER, user).keys_as_fields();

        let [username, groups, uid, extra] = mappings.members(["username", "groups", "uid", "extra"])?;
        for (list, field) in
            [(claim_rules, "claim"), (claim_rules, "expression"), (user_rules, "expression"), (&extra, "key")]
        {
            check_distinct(list.items()?.iter().map(|item| item.member(field)))?;
        }
        uid.members(["claim", "expression"])?;
        let mut mapping = Self {
            required_claims: Vec::new(),
            claim_rules: Vec::new(),
            username: Source::read(&username, &claims, true)?
                .ok_or_else(|| username.error("needs a claim or an expression"))?,
            groups: Source::read(&groups, &claims, true)?,
            uid: Source::read(&uid, &claims, false)?,
            extra: extra.items()?.iter().map(|item| read_extra(item, &claims)).collect::<Result<_, _>>()?,
            user_rules: Vec::new(),
        };
        for rule in claim_rules.items()? {
            let [claim, value, expression, message] =
                rule.members(["claim", "requiredValue", "expression", "message"])?;
            match (claim.text()?, value.text()?, expression.text()?, message.text()?) {
                ("", "", _, _) => mapping.claim_rules.push(Rule::read(&expression, &message, &claims)?),
                (claim, value, "", "") if !claim.is_empty() => {
                    mapping.required_claims.push((claim.into(), value.into()))
                }
                _ => {
                    return Err(
                        rule.error("must have either claim and requiredValue, or expression and message")
                    );
                }
            }
        }
        for rule in user_rules.items()? {
            let [expression, message] = rule.members(["expression", "message"])?;
            mapping.user_rules.push(Rule::read(&expression, &message, &user)?);
        }
        if mapping.trusts_unverified_email() {
            let rule = "uses claims.email, so it, an extra or a claim validation rule must use claims.email_verified";
            return Err(username.member("expression").error(rule));
        }
        Ok(mapping)
    }

    fn trusts_unverified_email(&self) -> bool {
        let Source::Expression(username) = &self.username else { return false };
        let rules = self.claim_rules.iter().map(|rule| &rule.condition);
        let mut all = rules.chain(self.extra.iter().map(|(_, value)| value)).chain([username]);
        username.program.uses("claims.email") && !all.any(|it| it.program.uses("claims.email_verified"))
    }

    pub(super) fn groups_claim(&self) -> Option<&str> {
        if let Some(Source::Claim { name, .. }) = &self.groups { Some(name) } else { None }
    }

    pub(super) fn user(&self, claims: &Json) -> Result<UserInfo, String> {
        let for_cel = LazyCell::new(|| to_value(claims));
        let evaluate = |expression: &Expression| expression.evaluate(CLAIMS, &for_cel);
        let text = |source: &Source| match source {
            Source::Claim { name, prefix } => Ok([prefix, text_claim(claims, name)?].concat().into()),
            Source::Expression(expression) => {
                let text = evaluate(expression)?.as_str().map(Str::from);
                text.ok_or_else(|| format!("expression '{}' must give a string", expression.source))
            }
        };
        let texts = |expression: &Expression| {
            let mut texts = one_or_many(&evaluate(expression)?, "").ok_or_else(|| {
                format!("expression '{}' must give a string or a list of them", expression.source)
            })?;
            texts.retain(|text| !text.is_empty());
            Ok::<_, String>(texts)
        };

        let mut user = UserInfo { name: text(&self.username)?, ..UserInfo::default() };
        if user.name.is_empty() {
            return Err("the username is empty".into());
        }
        if matches!(&self.username, Source::Claim { name, .. } if name == "email")
            && claims.get("email_verified").is_some_and(|verified| verified != true)
        {
            return Err("email not verified".into());
        }
        user.uid = self.uid.as_ref().map(text).transpose()?.unwrap_or_default();
        user.groups = match &self.groups {
            None => Vec::new(),
            Some(Source::Expression(expression)) => texts(expression)?,
            Some(Source::Claim { name, prefix }) => {
                one_or_many(&claims.get(name.as_str()).map(to_value).unwrap_or_default(), prefix)
                    .ok_or_else(|| format!("the claim {name:?} is neither a string nor a list of them"))?
            }
        };
        if let Some(id) = text_claim(claims, "jti").ok().filter(|id| !id.is_empty()) {
            user.extra.insert(CREDENTIAL_ID.into(), vec![format!("JTI={id}").into()]);
        }
        for (key, expression) in &self.extra {
            user.extra
                .extend(Some((key.clone(), texts(expression)?)).filter(|(_, values)| !values.is_empty()));
        }

        for (name, required) in &self.required_claims {
            if text_claim(claims, name)? != required {
                return Err(format!("the claim {name:?} is not {required:?}"));
            }
        }
        self.claim_rules.iter().try_for_each(|rule| rule.check(CLAIMS, &for_cel))?;
        let shown = LazyCell::new(|| user.to_value());
        self.user_rules.iter().try_for_each(|rule| rule.check(USER, &shown))?;
        drop(shown);
        Ok(authenticated(user))
    }
}

impl Source {
    fn read(
        setting: &Setting<'_>,
        environment: &Environment,
        has_prefix: bool,
    ) -> Result<Option<Self>, String> {
        let [claim, prefix, expression] = setting.members(["claim", "prefix", "expression"])?;
        match (claim.text()?, expression.text()?) {
            ("", "") => Ok(None),
            ("", _) if prefix.is_set() => Err(prefix.error("may not be set with expression")),
            ("", _) => Ok(Some(Self::Expression(Expression::compile(environment, &expression)?))),
            (_, "") if has_prefix && !prefix.is_set() => {
                Err(prefix.error("is required with claim, but may be \"\""))
            }
            (name, "") => Ok(Some(Self::Claim { name: name.into(), prefix: prefix.text()?.into() })),
            _ => Err(setting.error("may not have both a claim and an expression")),
        }
    }
}

impl Rule {
    fn read(
        expression: &Setting<'_>,
        message: &Setting<'_>,
        environment: &Environment,
    ) -> Result<Self, String> {
        Ok(Self {
            condition: Expression::condition(environment, expression)?,
            message: message.text()?.into(),
        })
    }

    fn check(&self, variable: &str, value: &Value) -> Result<(), String> {
        let failed = || format!("validation expression '{}' failed: {}", self.condition.source, self.message);
        self.condition.holds(variable, value)?.then_some(()).ok_or_else(failed)
    }
}

fn read_extra(item: &Setting<'_>, environment: &Environment) -> Result<(Str, Expression), String> {
    let [key, value] = item.members(["key", "valueExpression"])?;
    let (domain, path) = key.required()?.split_once('/').unwrap_or_default();
    let in_path = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "/-._~%!$&'()*+,;=:".contains(c);
    if names::dns1123_subdomain(domain).is_err() || path.is_empty() || !path.chars().all(in_path) {
        return Err(key.error("must be a domain and a path in lower case, such as example.org/team"));
    }
    if [".k8s.io", ".kubernetes.io"].iter().any(|reserved| format!(".{domain}").ends_with(reserved)) {
        return Err(key.error("may not be under k8s.io or kubernetes.io"));
    }
    Ok((key.text()?.into(), Expression::compile(environment, &value)?))
}

fn text_claim<'a>(claims: &'a Json, name: &str) -> Result<&'a str, String> {
    claims
        .get(name)
        .and_then(Json::as_str)
        .ok_or_else(|| format!("the claim {name:?} is missing, or not a string"))
}

fn one_or_many(value: &Value, prefix: &str) -> Option<Vec<Str>> {
    let items = if value.is_null() { &[] } else { value.as_list().unwrap_or(std::slice::from_ref(value)) };
    items.iter().map(|item| Some([prefix, item.as_str()?].concat().into())).collect()
}

/// Every number is a double, as the expressions that were written for stock expect.
fn to_value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(to_value).collect(),
        Json::Object(fields) => {
            fields.iter().map(|(key, value)| (Str::from(key), to_value(value))).collect::<Map>().into()
        }
    }
}
