//! The resources that ask the authenticator or the authorizer a question, and store nothing.

mod access;

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use keelson_object::{Status, Str, Value, time, value};
use keelson_registry::{Action, ActionRoute, Request, UserInfo, WriteOptions};
use keelson_types::authentication::v1::{TokenReview, TokenReviewMut};
use keelson_types::authorization::v1::SelfSubjectRulesReview;
use keelson_types::view::{Editor, View};

use crate::authorization::rbac::Rule;
use crate::service_account::Issuer;
use crate::{Authenticator, Authorizer};

#[derive(Clone, Copy)]
enum Question {
    Token,
    TokenReview,
    Identity,
    Rules,
    Access(access::Subject),
}

pub fn actions(authenticator: &Arc<Authenticator>, authorizer: &Arc<Authorizer>) -> Vec<ActionRoute> {
    const AUTHENTICATION: &str = "authentication.k8s.io";
    const AUTHORIZATION: &str = "authorization.k8s.io";
    let questions = [
        ("", "serviceaccounts", "token", Question::Token),
        (AUTHENTICATION, "tokenreviews", "", Question::TokenReview),
        (AUTHENTICATION, "selfsubjectreviews", "", Question::Identity),
        (AUTHORIZATION, "selfsubjectrulesreviews", "", Question::Rules),
        (AUTHORIZATION, "selfsubjectaccessreviews", "", Question::Access(access::Subject::Caller)),
        (AUTHORIZATION, "subjectaccessreviews", "", Question::Access(access::Subject::Named)),
        (AUTHORIZATION, "localsubjectaccessreviews", "", Question::Access(access::Subject::NamedInNamespace)),
    ];
    let route = |(group, resource, subresource, question)| {
        let review =
            Review { question, authenticator: authenticator.clone(), authorizer: authorizer.clone() };
        ActionRoute { group, resource, subresource, action: Arc::new(review) }
    };
    questions.map(route).into()
}

struct Review {
    question: Question,
    authenticator: Arc<Authenticator>,
    authorizer: Arc<Authorizer>,
}

#[async_trait]
impl Action for Review {
    fn default(&self, body: &mut Value) {
        if let Question::Token = self.question {
            Issuer::default_request(body);
        }
    }

    async fn perform(&self, request: &Request, body: Value, _: &WriteOptions) -> Result<Value, Status> {
        match self.question {
            Question::Token => match &self.authenticator.issuer {
                Some(issuer) => issuer.issue(request, body).await,
                None => Err(Status::internal("issuing a token needs --service-account-signing-key-file")),
            },
            Question::TokenReview => review_token(&self.authenticator, request, body).await,
            Question::Identity => Ok(value!({
                "apiVersion": &request.resource.api_version, "kind": &request.resource.kind,
                "metadata": {"creationTimestamp": time::format(Timestamp::now())},
                "status": {"userInfo": request.user.to_value()},
            })),
            Question::Rules => review_rules(&self.authorizer, request, &body),
            Question::Access(subject) => access::review(&self.authorizer, subject, request, body).await,
        }
    }
}

async fn review_token(
    authenticator: &Authenticator,
    request: &Request,
    mut body: Value,
) -> Result<Value, Status> {
    let spec = TokenReview::new(&body).spec();
    let Some(token) = spec.token().non_empty() else {
        return Err(Status::bad_request("token is required for TokenReview in authentication"));
    };
    let asked: Vec<_> = spec.audiences().strings().map(Str::from).collect();
    let wanted = if asked.is_empty() { &authenticator.audiences } else { &asked };
    let accepted = |user: &Arc<UserInfo>, audiences: &[Str]| {
        let audiences: HashSet<_> = audiences.iter().collect();
        let common: Value = wanted.iter().filter(|audience| audiences.contains(audience)).collect();
        value!({"authenticated": true, "user": user.to_value(), "audiences": common})
    };
    // It is read as a header would be: it may end with its line, and after a leading space there is none.
    let status =
        match (token.trim_end().split(' ').next().unwrap_or_default(), authenticator.anonymous_at("")) {
            ("", Some(anonymous)) => Ok(accepted(anonymous, &authenticator.audiences)),
            (token, _) => {
                authenticator.check_token(token.as_bytes(), wanted, &request.warnings, accepted).await
            }
        };
    TokenReviewMut::new(&mut body).status().set(status.unwrap_or_else(|why| value!({"error": &*why})));
    Ok(body)
}

fn review_rules(authorizer: &Authorizer, request: &Request, body: &Value) -> Result<Value, Status> {
    let Some(namespace) = SelfSubjectRulesReview::new(body).spec().namespace().non_empty() else {
        return Err(Status::bad_request("no namespace on request"));
    };
    let held = authorizer.rules(&request.user, namespace);
    let list = |items: &[Str]| items.iter().collect::<Value>();
    let on_resources = |rule: &Rule| {
        value!({
            "verbs": list(&rule.verbs), "apiGroups": list(&rule.groups),
            "resources": list(&rule.resources), "resourceNames": list(&rule.names),
        })
    };
    let on_paths = |rule: &Rule| value!({"verbs": list(&rule.verbs), "nonResourceURLs": list(&rule.paths)});
    Ok(value!({
        "apiVersion": &request.resource.api_version, "kind": &request.resource.kind,
        "status": {
            "resourceRules": held.rules().filter(|rule| !rule.resources.is_empty()).map(on_resources).collect::<Value>(),
            "nonResourceRules": held.rules().filter(|rule| !rule.paths.is_empty()).map(on_paths).collect::<Value>(),
            "incomplete": held.incomplete,
            "evaluationError": held.error(),
        },
    }))
}
