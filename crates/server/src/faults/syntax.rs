//! A fault as text: `EFFECT[=VALUE][,KEY=VALUE]...`.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use keelson_object::time::parse_duration;

use super::fault::{Effect, Fault, InvalidFault};
use super::subject::Field;

impl FromStr for Fault {
    type Err = InvalidFault;

    fn from_str(text: &str) -> Result<Self, InvalidFault> {
        let mut items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let first = effect(items.next().unwrap_or_default()).map(Self::new);
        let fault = first.and_then(|first| items.try_fold(first, narrow)).map_err(InvalidFault)?;
        fault.check().map(|()| fault)
    }
}

fn effect(item: &str) -> Result<Effect, String> {
    Ok(match item.split_once('=').map_or((item, None), |(name, value)| (name, Some(value))) {
        ("conflict", None) => Effect::Conflict,
        ("throttle", seconds) => {
            Effect::Throttle { retry_after_seconds: seconds.map_or(Ok(1), |text| number("throttle", text))? }
        }
        ("delay", Some(text)) => Effect::Delay(duration(text)?),
        ("expire", after) => Effect::Expire { after: after.map_or(Ok(Duration::ZERO), duration)? },
        _ => {
            return Err("begin with conflict, throttle[=SECONDS], delay=DURATION or expire[=DURATION]".into());
        }
    })
}

fn narrow(fault: Fault, item: &str) -> Result<Fault, String> {
    let unknown = || {
        let fields = Field::ALL.map(Field::key).join(", ");
        format!("{item:?} is not KEY=VALUE with one of the keys {fields}, rate, every, times")
    };
    let (key, value) = item.split_once('=').ok_or_else(unknown)?;
    Ok(match key {
        "rate" => fault.rate(value.parse().map_err(|_| "give a rate such as 0.25")?),
        "every" => fault.every(number(key, value)?),
        "times" => fault.times(number(key, value)?),
        _ => fault.only(Field::ALL.into_iter().find(|field| field.key() == key).ok_or_else(unknown)?, value),
    })
}

fn number<T: FromStr>(key: &str, text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("{key} takes a whole number, not {text:?}"))
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = parse_duration(text).and_then(|signed| signed.try_into().ok());
    duration.ok_or_else(|| format!("{text:?} is not a duration such as 250ms or 2s"))
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt = |duration: Duration| {
            format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
                .replace(' ', "")
        };
        match self.effect {
            Effect::Conflict => write!(out, "conflict"),
            Effect::Throttle { retry_after_seconds } => write!(out, "throttle={retry_after_seconds}"),
            Effect::Delay(duration) => write!(out, "delay={}", spelt(duration)),
            Effect::Expire { after: Duration::ZERO } => write!(out, "expire"),
            Effect::Expire { after } => write!(out, "expire={}", spelt(after)),
        }?;
        for (field, value) in &self.selectors {
            write!(out, ",{}={value}", field.key())?;
        }
        if let Some(rate) = self.rate {
            write!(out, ",rate={rate}")?;
        }
        [("every", self.every), ("times", self.times)]
            .into_iter()
            .try_for_each(|(key, number)| number.map_or(Ok(()), |number| write!(out, ",{key}={number}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_methods_say_the_same() {
        let everything =
            Fault::delay(Duration::from_millis(1500)).verb("get").verb("list").resource("jobs.batch");
        let everything = everything.subresource("").namespace("n").name("a").user("u").user_agent("helm/");
        for (text, fault) in [
            ("conflict", Fault::conflict()),
            ("throttle=0,every=3,times=2", Fault::throttle(0).every(3).times(2)),
            ("expire", Fault::expire(Duration::ZERO)),
            ("expire=2m,rate=0.25", Fault::expire(Duration::from_secs(120)).rate(0.25)),
            (
                "delay=1s500ms,verb=get,verb=list,resource=jobs.batch,subresource=,namespace=n,name=a,user=u,user-agent=helm/",
                everything,
            ),
        ] {
            assert_eq!(fault.to_string(), text);
            assert_eq!(text.parse(), Ok(fault));
        }
        assert_eq!(" throttle, times=1,".parse(), Ok(Fault::throttle(1).times(1)));
    }

    #[test]
    fn what_could_never_strike_is_refused() {
        for (text, expected) in [
            ("", "begin with"),
            ("verb=get,conflict", "begin with"),
            ("delay", "delay=DURATION"),
            ("delay=-1s", "not a duration"),
            ("throttle=1s", "throttle takes a whole number"),
            ("conflict,kind=Pod", "one of the keys verb, resource"),
            ("conflict,verb=get", "give update, patch"),
            ("throttle,verb=PUT", "cannot strike the verb \"PUT\""),
            ("expire,verb=list", "give watch"),
            ("conflict,resource=Pod", "give a plural"),
            ("conflict,resource=pods/status", "subresource apart"),
            ("throttle,verb=create,name=a", "a create has no name"),
            ("conflict,rate=50", "up to 1"),
            ("conflict,rate=NaN", "up to 1"),
            ("conflict,every=0", "start at 1"),
        ] {
            let error = text.parse::<Fault>().unwrap_err().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }
}
