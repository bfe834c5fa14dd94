//! Whether what an input cost at its two sizes is acceptable.

use std::time::Duration;

use super::shapes::Shape;

/// Less than this is mostly noise.
const NOTABLE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// The answer to the last call.
    pub(super) code: u16,
    /// Of the last call alone.
    pub(super) cpu: Duration,
    /// Of the calls before it.
    pub(super) setup_cpu: Duration,
    /// What all the calls added to the peak.
    pub(super) mebibytes: u64,
}

pub(super) fn growth(small: Duration, large: Duration) -> f64 {
    large.as_secs_f64() / small.as_secs_f64()
}

pub(super) fn faults(shape: &Shape, small: Cost, large: Cost) -> Vec<String> {
    let Shape { code, most, .. } = shape;
    let mut faults = Vec::new();
    for (size, cost) in [("a tenth", small), ("full size", large)] {
        if cost.code != *code {
            faults.push(format!("the answer at {size} is {}, not {code}", cost.code));
        }
    }
    for (part, few, many) in [("CPU", small.cpu, large.cpu), ("setup", small.setup_cpu, large.setup_cpu)] {
        if many > NOTABLE && growth(few, many) > most.growth {
            faults.push(format!("its {part} grows {:.1} times, past {}", growth(few, many), most.growth));
        }
        if many > most.cpu {
            faults.push(format!("its {part} takes {many:.1?}, past {:?}", most.cpu));
        }
    }
    if large.mebibytes > most.mebibytes {
        faults.push(format!("it adds {} MiB, past {}", large.mebibytes, most.mebibytes));
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::growth::shapes::SHAPES;

    fn cost(millis: u64) -> Cost {
        let cpu = Duration::from_millis(millis);
        Cost { code: SHAPES[0].code, cpu, setup_cpu: cpu, mebibytes: 30 }
    }

    #[track_caller]
    fn check(small: Cost, large: Cost, expected: &[&str]) {
        assert_eq!(faults(&SHAPES[0], small, large), expected);
    }

    #[test]
    fn linear_work_and_noise_pass() {
        check(cost(20), cost(220), &[]);
        check(cost(1), cost(60), &[]);
    }

    #[test]
    fn each_bound_can_fail() {
        let (small, large, steep) = (cost(10), cost(100), Duration::from_millis(900));
        check(small, Cost { cpu: steep, ..large }, &["its CPU grows 90.0 times, past 25"]);
        check(small, Cost { setup_cpu: steep, ..large }, &["its setup grows 90.0 times, past 25"]);
        check(cost(2000), cost(2000), &["its CPU takes 2.0s, past 1s", "its setup takes 2.0s, past 1s"]);
        check(small, Cost { mebibytes: 900, ..large }, &["it adds 900 MiB, past 160"]);
        check(Cost { code: 400, ..small }, large, &["the answer at a tenth is 400, not 200"]);
        check(small, Cost { code: 500, ..large }, &["the answer at full size is 500, not 200"]);
    }
}
