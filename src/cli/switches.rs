//! Lets every switch take `=true` and `=false`, as in kubectl and oc. The last mention of a switch counts.
//!
//! The words are rewritten before clap sees them. To clap, a switch that is set to false would still be present, and
//! so would conflict with others, or stand in for one that is required.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command};

/// The command line with each switch that is on spelled `--name`, and each that is off left out.
pub fn spell_out(root: &Command, words: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>, clap::Error> {
    let mut words = words.into_iter();
    let mut spelled: Vec<OsString> = words.next().into_iter().collect();
    let mut command = root;
    while let Some(word) = words.next() {
        let Some(mut text) = word.to_str().map(str::to_owned) else {
            spelled.push(word);
            continue;
        };
        if text == "--" {
            spelled.push(word);
            break;
        }
        command = command.find_subcommand(&text).unwrap_or(command);
        loop {
            let Some((flag, rest)) = leading_flag(command.get_arguments().chain(root.get_arguments()), &text) else {
                spelled.push(text.into());
                break;
            };
            let (ArgAction::SetTrue, Some(long)) = (flag.get_action(), flag.get_long()) else {
                let value = if rest.is_empty() && flag.get_action().takes_values() { words.next() } else { None };
                spelled.push(text.into());
                spelled.extend(value);
                break;
            };
            let name = OsString::from(format!("--{long}"));
            spelled.retain(|earlier| *earlier != name);
            let value = rest.strip_prefix('=');
            if value.map_or(Ok(true), |value| is_true(long, value))? {
                spelled.push(name);
            }
            if value.is_some() || rest.is_empty() {
                break;
            }
            // More short flags follow, as in `-yn team`.
            text = format!("-{rest}");
        }
    }
    spelled.extend(words);
    Ok(spelled)
}

/// The flag that `word` starts with, and what follows its name.
fn leading_flag<'a, 'w>(mut flags: impl Iterator<Item = &'a Arg>, word: &'w str) -> Option<(&'a Arg, &'w str)> {
    flags.find_map(|flag| match word.strip_prefix("--") {
        Some(long) => {
            let rest = long.strip_prefix(flag.get_long()?)?;
            (rest.is_empty() || rest.starts_with('=')).then_some((flag, rest))
        }
        None => Some((flag, word.strip_prefix('-')?.strip_prefix(flag.get_short()?)?)),
    })
}

/// The spellings of Go's `strconv.ParseBool`.
fn is_true(switch: &str, value: &str) -> Result<bool, clap::Error> {
    match value {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(false),
        _ => Err(clap::Error::raw(ErrorKind::InvalidValue, format!("--{switch} takes true or false, not {value:?}\n"))),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    fn spelled(line: &str) -> Result<String, clap::Error> {
        let words = spell_out(&Cli::command(), ["tether"].into_iter().chain(line.split(' ')).map(OsString::from))?;
        Ok(words[1..].join(" ".as_ref()).into_string().unwrap())
    }

    #[test]
    fn every_switch_of_every_command_takes_true_and_false() {
        let mut switches = 0;
        for command in Cli::command().get_subcommands() {
            for switch in command.get_arguments().filter(|flag| !flag.get_action().takes_values()) {
                let name = command.get_name();
                let long = switch.get_long().unwrap();
                assert_eq!(spelled(&format!("{name} --{long}=true")).unwrap(), format!("{name} --{long}"));
                assert_eq!(spelled(&format!("{name} --{long}=false")).unwrap(), name);
                switches += 1;
            }
        }
        assert!(switches > 15);
    }

    #[test]
    fn the_last_mention_counts_and_other_words_stay() {
        for (given, meant) in [
            ("release --yes cm/a", "release --yes cm/a"),
            ("release --yes false", "release --yes false"),
            ("release -y cm/a --yes=false", "release cm/a"),
            ("release --dry-run=0 -y=True --dry-run cm/a", "release --yes --dry-run cm/a"),
            ("release -yn team cm/a -y=false", "release -n team cm/a"),
            ("release -ny=false cm/a", "release -ny=false cm/a"),
            ("-n tree release --yes=false", "-n tree release"),
            ("process --local=true -- --local=false", "process --local -- --local=false"),
            ("process --yes=false", "process --yes=false"),
        ] {
            assert_eq!(spelled(given).unwrap(), meant);
        }
    }

    #[test]
    fn any_other_value_is_wrong_usage() {
        for line in ["sweep --dry-run=client", "sweep --dry-run=", "sweep -y=no"] {
            let error = spelled(line).unwrap_err();
            assert!(error.exit_code() == 2 && error.to_string().contains("takes true or false"), "{error}");
        }
    }
}
