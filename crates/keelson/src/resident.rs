//! Gives the system back the memory that the program no longer needs.

use std::ops::Range;
use std::time::Duration;
use std::{env, fs};

const INTERVAL: Duration = Duration::from_secs(1);

/// For the rest of the runtime's life. It acts on the whole process, so it is not for a library to call.
pub(crate) async fn keep_small() {
    // By then the background loops have made their first pass, which is the last of the start.
    tokio::time::sleep(INTERVAL).await;
    release_program();
    #[cfg(feature = "mimalloc")]
    release_freed().await;
}

/// The allocator does that only in the course of allocating, so it would keep a burst's memory through
/// the calm that follows.
#[cfg(feature = "mimalloc")]
async fn release_freed() {
    /// With more work than this in an interval, what is free is about to be used again.
    const QUIET: Duration = Duration::from_millis(250);
    let runtime = tokio::runtime::Handle::current().metrics();
    let worked = || (0..runtime.num_workers()).map(|worker| runtime.worker_total_busy_duration(worker));
    let mut earlier = Duration::ZERO;
    loop {
        let total: Duration = worked().sum();
        if total.saturating_sub(std::mem::replace(&mut earlier, total)) < QUIET {
            mimalloc::collect(true);
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Linux maps at least 64 KiB of a file for each page that is touched, and the start touches a little of
/// everything, so by its end nearly the whole program is mapped. Once unmapped, a page is ordinary cache,
/// which the kernel reclaims first. One that is needed again comes back with a fault.
fn release_program() {
    let (Ok(program), Ok(smaps)) = (env::current_exe(), fs::read_to_string("/proc/self/smaps")) else {
        return;
    };
    for range in unchanged(&smaps, &program.to_string_lossy()) {
        // SAFETY: the range is a mapping of this program's file that cannot be written and has no page of
        // its own, so the kernel gives the same bytes back. It stays mapped as long as the process lives.
        #[expect(unsafe_code, reason = "it takes two thirds off the resident set of an idle server")]
        unsafe {
            libc::madvise(range.start as *mut libc::c_void, range.len(), libc::MADV_DONTNEED)
        };
    }
}

/// The code, and the constants at the head of the file. Later constants may have been relocated, and code
/// with a breakpoint in it has a page of its own.
fn unchanged(smaps: &str, program: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut candidate) = (Vec::new(), None);
    for line in smaps.lines() {
        let mut words = line.split_ascii_whitespace();
        match [words.next(), words.next(), words.next()].map(Option::unwrap_or_default) {
            ["Anonymous:" | "Swap:", size, _] if size != "0" => candidate = None,
            ["VmFlags:", ..] => ranges.extend(candidate.take()),
            [range, "r-xp", _] | [range, "r--p", "00000000"] if line.ends_with(program) => {
                let address = |text| usize::from_str_radix(text, 16).ok();
                candidate =
                    range.split_once('-').and_then(|(start, end)| Some(address(start)?..address(end)?));
            }
            _ => {}
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pages_that_equal_the_programs_file_are_released() {
        let mappings = [
            ("1000-2000 r--p 00000000 fe:00 7  /a b/keelson", 0, 0),
            ("2000-3000 r-xp 00001000 fe:00 7  /a b/keelson", 0, 0),
            ("3000-4000 r-xp 00002000 fe:00 7  /a b/keelson", 4, 0),
            ("4000-5000 r-xp 00003000 fe:00 7  /a b/keelson", 0, 4),
            ("5000-6000 r--p 00004000 fe:00 7  /a b/keelson", 0, 0),
            ("6000-7000 rw-p 00000000 fe:00 7  /a b/keelson", 0, 0),
            ("7000-8000 r-xp 00000000 00:00 0", 0, 0),
            ("8000-9000 r-xp 00000000 fe:00 8  /lib/libc.so.6", 0, 0),
        ];
        let smaps = mappings.map(|(head, own, swapped)| {
            format!("{head}\nAnonymous: {own} kB\nSwap: {swapped} kB\nVmFlags: rd\n")
        });
        assert_eq!(unchanged(&smaps.concat(), "/a b/keelson"), [0x1000..0x2000, 0x2000..0x3000]);
    }
}
