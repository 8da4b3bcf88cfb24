//! The value of `--schedule`: a seed, or a list of switches as `ringside race` prints it.

use abi::schedule::{Plan, SLEEPER, Switch};
use std::{fmt, str::FromStr};

/// The list that has no switches.
const FIFO: &str = "fifo";
const SLEEPER_WORD: &str = "sleeper";

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    Seed(u64),
    Switches(Vec<Switch>),
}

impl Schedule {
    /// For the program's random numbers.
    pub fn seed(&self) -> u64 {
        if let Schedule::Seed(seed) = self { *seed } else { 0 }
    }

    pub fn plan(&self) -> Plan {
        match self {
            Schedule::Seed(_) => Plan::None,
            Schedule::Switches(switches) => Plan::Follow(switches.clone()),
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Schedule, String> {
        if text == FIFO {
            return Ok(Schedule::Switches(Vec::new()));
        }
        if !text.contains(':') {
            return text.parse().map(Schedule::Seed).map_err(|_| {
                format!(
                    "a seed is a whole number from 0 to {}. The other values, `fifo` and lists such as 5120:3, come from `ringside race`",
                    u64::MAX
                )
            });
        }
        let switches: Vec<Switch> = text.split(',').map(parse_switch).collect::<Result<_, _>>()?;
        if !switches.is_sorted_by(|earlier, later| earlier.at < later.at) {
            return Err("each switch must be at a later step than the one before it".into());
        }
        Ok(Schedule::Switches(switches))
    }
}

fn parse_switch(text: &str) -> Result<Switch, String> {
    let parse = || {
        let (at, thread) = text.split_once(':')?;
        let to = if thread == SLEEPER_WORD {
            SLEEPER
        } else {
            thread.parse().ok().filter(|id| *id > 1)?
        };
        Some(Switch { at: at.parse().ok()?, to })
    };
    parse().ok_or(format!("a switch is STEP:THREAD, such as 5120:3, and not {text:?}"))
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let word = |Switch { at, to }: &Switch| match *to {
            SLEEPER => format!("{at}:{SLEEPER_WORD}"),
            thread => format!("{at}:{thread}"),
        };
        match self {
            Schedule::Seed(seed) => write!(f, "{seed}"),
            Schedule::Switches(switches) if switches.is_empty() => f.write_str(FIFO),
            Schedule::Switches(switches) => {
                f.write_str(&switches.iter().map(word).collect::<Vec<String>>().join(","))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_reads_back_as_it_was_written() {
        for text in ["0", "18446744073709551615", "fifo", "5120:3", "7:4,90:sleeper,91:2"] {
            assert_eq!(text.parse::<Schedule>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_value_is_told_what_is_wrong() {
        for (text, complaint) in [
            ("", "a seed is a whole number"),
            ("-1", "a seed is a whole number"),
            ("5:3,", "and not \"\""),
            ("5:0", "STEP:THREAD"),
            ("x:3", "STEP:THREAD"),
            ("5:3,5:4", "a later step"),
        ] {
            assert!(text.parse::<Schedule>().unwrap_err().contains(complaint), "{text}");
        }
    }
}
