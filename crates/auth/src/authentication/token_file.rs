//! Static tokens, from a CSV file of `token,user,uid,"group,group"`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use keelson_config::{ConfigError, Files};
use keelson_object::Str;
use keelson_registry::UserInfo;

use crate::identity::authenticated;
use crate::memo::{Digest, digest};

pub(super) struct TokenFile(HashMap<Digest, Arc<UserInfo>>);

impl TokenFile {
    pub(super) fn load(files: &mut Files, path: &Path) -> Result<Self, ConfigError> {
        files.parse("token-auth-file", path, r#"lines of the form token,user,uid,"group,group""#, Self::parse)
    }

    pub(super) fn user(&self, token: &Digest) -> Option<&Arc<UserInfo>> {
        self.0.get(token)
    }

    /// Reads line by line, so that a stray quote cannot swallow the lines after it. No message quotes
    /// a line, since it holds a token.
    fn parse(file: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(file).map_err(|_| "the text is not UTF-8")?;
        let mut users = HashMap::new();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let columns = columns(line).ok_or_else(|| format!("line {number} has a misplaced quote"))?;
            let [token, name, uid, rest @ ..] = columns.as_slice() else {
                return Err(format!("line {number} has fewer than 3 columns"));
            };
            if token.is_empty() {
                tracing::warn!("line {number} of the token file has no token, and is skipped");
                continue;
            }
            if rest.iter().skip(1).any(|column| !column.is_empty()) {
                tracing::warn!(
                    "line {number} of the token file has over 4 columns; put its groups in quotes"
                );
            }
            let groups = rest.first().into_iter().flat_map(|groups| groups.split(',')).map(str::trim);
            let groups = groups.filter(|group| !group.is_empty()).map(Str::from).collect();
            let user = UserInfo { name: name.into(), uid: uid.into(), groups, ..UserInfo::default() };
            if users.insert(digest(token.as_bytes()), Arc::new(authenticated(user))).is_some() {
                tracing::warn!(
                    "line {number} of the token file repeats a token, and replaces the earlier line"
                );
            }
        }
        Ok(Self(users))
    }
}

/// Splits one line of CSV, allowing spaces around a column, which CSV libraries take for its content.
fn columns(mut line: &str) -> Option<Vec<String>> {
    let mut columns = Vec::new();
    loop {
        let mut quoted = false;
        let end = line.find(|character| {
            quoted ^= character == '"';
            character == ',' && !quoted
        });
        let (column, rest) = line.split_at(end.unwrap_or(line.len()));
        columns.push(match column.trim().strip_prefix('"') {
            Some(inner) if !quoted => inner.strip_suffix('"')?.replace("\"\"", "\""),
            _ if column.contains('"') => return None,
            _ => column.trim().to_owned(),
        });
        let Some(rest) = rest.strip_prefix(',') else { return Some(columns) };
        line = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(file: &str) -> Result<String, String> {
        let saved = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&saved, file).unwrap();
        let tokens =
            TokenFile::load(&mut Files::default(), saved.path()).map_err(|error| error.to_string())?;
        let user = tokens.user(&digest(b"s3cret")).unwrap();
        assert_eq!(tokens.0.len(), 1);
        Ok(format!("{} {} {}", user.name, user.uid, user.groups.join("+")))
    }

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        for file in [
            "s3cret,ann,7,\"a,b\"",
            "\u{feff}s3cret,ann,7,\"a,b\"\r\n\r\n",
            "# token,user,\"uid\n\n  \ns3cret, ann, 7, \"a, b\" \n",
            "\"s3cret\",\"ann\",\"7\",\"a,b\",,\n,,,\n",
            "s3cret,old,1\ns3cret,ann,7,\"a,b\",c",
        ] {
            assert_eq!(check(file).unwrap(), "ann 7 a+b+system:authenticated", "{file:?}");
        }
        assert_eq!(check("s3cret,\"a\"\"b\",7").unwrap(), "a\"b 7 system:authenticated");
    }

    #[test]
    fn an_error_names_the_line_and_not_the_token() {
        for (file, cause) in [
            ("\ns3cret,ann", "line 2 has fewer than 3 columns"),
            ("s3cret,ann,7,\"a\nb\"", "line 1 has a misplaced quote"),
            ("s3cret,a\"n\"n,7", "line 1 has a misplaced quote"),
        ] {
            let error = check(file).unwrap_err();
            assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
        }
    }
}
