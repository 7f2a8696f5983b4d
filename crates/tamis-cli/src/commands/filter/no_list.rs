//! The flags for the keys that must not match.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tamis::filter::Side;
use tamis_input::Format;

use super::keys::{Keys, Opened};
use crate::output::notes;
use crate::output::text::{counted, some_names};

fn side() -> impl TypedValueParser<Value = Side> {
    let side = |name: String| if name.eq_ignore_ascii_case("yes") { Side::Yes } else { Side::No };
    PossibleValuesParser::new(["yes", "no"]).map(side)
}

/// The no list.
#[derive(clap::Args)]
pub struct NoList {
    /// A file of keys for the no list, which must not match; repeatable
    #[arg(long = "no", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The key in those files [default: as --key]
    #[arg(long, value_name = "FIELD", requires = "files")]
    no_key: Option<String>,
    /// The list that gets a key which is in both [default: such a key is an error]
    #[arg(long, value_name = "LIST", value_parser = side(), ignore_case = true)]
    pub prefer: Option<Side>,
}

impl NoList {
    /// Opens it, if there is one, with the flags of `keys`. Those are `also_read`, or else only give their flags.
    pub fn open(&self, keys: &Keys, also_read: bool, cost: &Option<String>) -> Result<Option<Opened>> {
        if self.files.is_empty() {
            return Ok(None);
        }
        let names_stdin =
            |file: &PathBuf| ["-", "/dev/stdin", "/dev/fd/0"].iter().any(|name| file.as_os_str() == *name);
        let is_piped = keys.reading.reads_stdin() || keys.reading.paths.iter().any(names_stdin);
        ensure!(
            !(also_read && is_piped && self.files.iter().any(names_stdin)),
            "both lists would be read from standard input\nName a file for one of them."
        );
        let mut opened =
            keys.open(Side::No, &self.files, self.no_key.clone().or(keys.key().map(Into::into)), cost)?;
        let schema = opened.input.schema();
        // The whole record would hold the cost, and so never be asked for.
        if let (Some(cost), None, None) = (cost, &opened.key, &schema.client) {
            let names: Vec<_> = schema.fields.iter().map(|field| &field.name).collect();
            // A column without a title, as after a last separator, goes by its number.
            let titled: Vec<_> = names.iter().filter(|name| name.parse::<usize>().is_err()).collect();
            opened.key = Some(match (&titled[..], cost.trim()) {
                ([key, other] | [other, key], cost) if other.trim().eq_ignore_ascii_case(cost) => {
                    (**key).clone()
                }
                (_, "1") if names.len() <= 2 => "2".into(),
                (_, "2") if names.len() <= 2 => "1".into(),
                _ if names.is_empty() => return Ok(Some(opened)),
                _ => bail!(
                    "--cost needs to know the key of the no list\nName it with --no-key: one of {}.",
                    some_names(names.into_iter())
                ),
            });
        }
        let is_table =
            matches!(schema.format, Format::Csv | Format::Tsv | Format::Jsonl) && schema.fields.len() > 1;
        ensure!(
            opened.key.is_some() || !is_table,
            "the no list has several fields, and its whole rows would protect no key\nName the key with --no-key: one of {}.",
            some_names(schema.fields.iter().map(|field| &field.name))
        );
        Ok(Some(opened))
    }

    /// Says where the keys went that were in both lists.
    pub fn report_shared(&self, keys: u64) {
        if keys > 0 {
            let list = if self.prefer == Some(Side::Yes) { "yes" } else { "no" };
            notes::note(format_args!("{} in both lists went to the {list} list", counted(keys, "key")));
        }
    }
}
