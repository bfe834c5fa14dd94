//! The text of an answers file: under each case's name, a line for each request.

use std::fmt::Write;

const ARROW: &str = " => ";
const LONGEST_REQUEST: usize = 120;
/// How much of two lines is shown on each side of where they differ.
const CONTEXT: usize = 60;

pub(crate) fn line(request: &str, answer: &str) -> String {
    let shortened = &request[..request.floor_char_boundary(LONGEST_REQUEST)];
    format!("{shortened}{}{ARROW}{answer}", if shortened == request { "" } else { "..." })
}

pub(crate) fn of_case(name: &str, lines: &[String]) -> String {
    format!("# {name}\n{}\n", lines.join("\n"))
}

/// Where keelson's answers differ from the recorded ones. It is empty if they do not.
pub fn differences(recorded: &str, played: &str) -> String {
    fn split(line: &str) -> (&str, &str) {
        line.split_once(ARROW).unwrap_or((line, ""))
    }
    let requests = |text| str::lines(text).map(|line| split(line).0);
    if !requests(recorded).eq(requests(played)) {
        return "  these are not the answers to these cases: run `cargo xtask record`\n".into();
    }
    let (mut report, mut case) = (String::new(), "");
    for (index, (stock, ours)) in recorded.lines().zip(played.lines()).enumerate() {
        case = stock.strip_prefix("# ").unwrap_or(case);
        let ((request, stock), (_, ours)) = (split(stock), split(ours));
        if stock != ours {
            let same = |(a, b): &(u8, u8)| a == b;
            let start = stock.bytes().zip(ours.bytes()).take_while(same).count();
            let end = stock.bytes().rev().zip(ours.bytes().rev()).take_while(same).count();
            let [stock, ours] = [stock, ours].map(|answer| excerpt(answer, start, end));
            _ = writeln!(
                report,
                "  line {}, {case}: {request}\n    stock:   {stock}\n    keelson: {ours}",
                index + 1
            );
        }
    }
    report
}

fn excerpt(answer: &str, same_at_start: usize, same_at_end: usize) -> String {
    let start = answer.floor_char_boundary(same_at_start.saturating_sub(CONTEXT));
    let end = answer.ceil_char_boundary((answer.len() - same_at_end).max(same_at_start) + CONTEXT);
    let dots = |cut| if cut { "..." } else { "" };
    format!("{}{}{}", dots(start > 0), &answer[start..end], dots(end < answer.len()))
}
