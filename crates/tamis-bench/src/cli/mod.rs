//! The `tamis` command beside DuckDB and polars, on files in the page cache.

mod data;
mod dedupe;
mod grep;
mod process;
mod shares;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use self::data::Layout;
use self::process::Answer;
use crate::measure::{Plan, Samples, percent, print_table};

#[derive(clap::Args)]
pub struct Options {
    /// How many rows to generate
    #[arg(long, default_value_t = 20_000_000)]
    rows: u64,
    /// How many different keys they hold
    #[arg(long, default_value_t = 2_000_000)]
    keys: u32,
    /// Keep the generated files in this folder, and use those that are there [default: a temporary one]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
    /// Write the files and stop
    #[arg(long, requires = "data")]
    generate: bool,
    /// The command to time [default: the `tamis` beside this program]
    #[arg(long, value_name = "PATH")]
    tamis: Option<PathBuf>,
    /// A Python that has `duckdb` and `polars`
    #[arg(long, value_name = "PATH", env = "TAMIS_BENCH_PYTHON", default_value = "python3")]
    python: PathBuf,
    /// Leave out DuckDB and polars
    #[arg(long)]
    no_peers: bool,
}

struct Question {
    /// Its name in `peers.py`.
    name: &'static str,
    command: &'static str,
    /// The flags that name the fields of the table.
    fields: &'static str,
    layouts: &'static [Layout],
}

const BOTH: &[Layout] = &[Layout::Lines, Layout::Csv];
const QUESTIONS: [Question; 5] = [
    Question { name: "distinct", command: "distinct", fields: "-k key", layouts: BOTH },
    Question { name: "distinct-estimate", command: "distinct --error 0.01", fields: "-k key", layouts: BOTH },
    Question { name: "top", command: "top", fields: "-k key", layouts: BOTH },
    Question {
        name: "persistent",
        command: "persistent --every 1d --min 20",
        fields: "-k key -t time",
        layouts: &[Layout::Csv],
    },
    Question {
        name: "quantiles",
        command: "quantiles -q 0.5,0.9,0.99",
        fields: "--value value",
        layouts: &[Layout::Csv],
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Tamis,
    Peer(&'static str),
    CountLines,
}

struct Contender {
    tool: Tool,
    command: Command,
    seconds: Samples,
    peak_bytes: u64,
    answer: Option<Answer>,
}

impl Contender {
    fn new(tool: Tool, options: &Options, question: &Question, layout: Layout, file: &Path) -> Result<Self> {
        let mut command = Command::new(match tool {
            Tool::Tamis => tamis_path(options)?,
            Tool::Peer(_) => options.python.clone(),
            Tool::CountLines => "wc".into(),
        });
        let fields = if layout == Layout::Csv { question.fields } else { "" };
        match tool {
            Tool::Tamis => {
                command.args(format!("{} {fields} --output csv", question.command).split_whitespace())
            }
            Tool::Peer(name) => {
                command.args(["-c", include_str!("peers.py"), name, question.name, layout.name()])
            }
            Tool::CountLines => command.arg("-l"),
        }
        .arg(file);
        Ok(Self { tool, command, seconds: Samples::default(), peak_bytes: 0, answer: None })
    }

    fn name(&self) -> &'static str {
        match self.tool {
            Tool::Tamis => "tamis",
            Tool::Peer(name) => name,
            Tool::CountLines => "limit: wc -l",
        }
    }

    fn take_turn(&mut self) -> Result<()> {
        let run = process::run(&mut self.command)?;
        let (seconds, answer) = match self.tool {
            Tool::Tamis => (run.seconds, Some(process::tamis_answer(&run.output)?)),
            Tool::Peer(_) => {
                process::peer_answer(&run.output).map(|(seconds, answer)| (seconds, Some(answer)))?
            }
            Tool::CountLines => (run.seconds, None),
        };
        self.seconds.push(seconds);
        self.peak_bytes = self.peak_bytes.max(run.peak_bytes);
        self.answer = answer;
        Ok(())
    }
}

fn tamis_path(options: &Options) -> Result<PathBuf> {
    let beside = std::env::current_exe()?.with_file_name(format!("tamis{}", std::env::consts::EXE_SUFFIX));
    let path = options.tamis.clone().unwrap_or(beside);
    ensure!(path.exists(), "{} is missing; run `cargo build --release`, or pass --tamis", path.display());
    Ok(path)
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = options.data.as_deref().unwrap_or(temporary.path());
    let mut wrong = Vec::new();
    for question in &QUESTIONS {
        for &layout in question.layouts {
            let title = format!("tamis {}, {}", question.command, layout.name());
            if plan.includes(&title) {
                let file = data::file(folder, layout, options.rows, options.keys)?;
                if !options.generate && !case(plan, options, &title, question, layout, &file)? {
                    wrong.push(title);
                }
            }
        }
    }
    if plan.includes(grep::TITLE) && !options.generate && !options.no_peers {
        grep::case(
            plan,
            &tamis_path(options)?,
            &data::file(folder, Layout::Lines, options.rows, options.keys)?,
        )?;
    }
    if plan.includes(dedupe::TITLE) && !options.generate && !options.no_peers {
        dedupe::case(
            plan,
            &tamis_path(options)?,
            &data::file(folder, Layout::Lines, options.rows, options.keys)?,
        )?;
    }
    if plan.includes(shares::TITLE) && !options.generate {
        shares::case(plan, &tamis_path(options)?)?;
    }
    ensure!(wrong.is_empty(), "the answers differ for: {}", wrong.join("; "));
    Ok(())
}

/// Prints one table, and returns whether the answers agree.
fn case(
    plan: &Plan,
    options: &Options,
    title: &str,
    question: &Question,
    layout: Layout,
    file: &Path,
) -> Result<bool> {
    let peers = if options.no_peers { &[][..] } else { &[Tool::Peer("duckdb"), Tool::Peer("polars")] };
    let tools = [&[Tool::Tamis], peers, &[Tool::CountLines]].concat();
    let contenders = tools.into_iter().map(|tool| Contender::new(tool, options, question, layout, file));
    let mut contenders = contenders.collect::<Result<Vec<_>>>()?;
    // Brings the file into the page cache.
    std::io::copy(&mut std::fs::File::open(file)?, &mut std::io::sink())?;
    for _ in 0..plan.rounds {
        contenders.iter_mut().try_for_each(Contender::take_turn)?;
    }

    let truth = if question.name.starts_with("distinct") {
        Some(Answer::from([(String::new(), [options.keys.into(); 3])]))
    } else {
        contenders[1].answer.clone()
    };
    let mut agree = true;
    let rows = contenders.iter().map(|contender| {
        let verdict = contender.answer.as_ref().zip(truth.as_ref()).map(|(answer, truth)| {
            // A peer's estimate comes with no bounds to check.
            let unbounded = contender.tool != Tool::Tamis && question.name == "distinct-estimate";
            let (holds, verdict) = compare(answer, truth);
            agree &= holds || unbounded;
            if holds || unbounded { verdict } else { format!("WRONG: {verdict}") }
        });
        vec![
            contender.name().into(),
            contender.seconds.beside(&contenders[0].seconds),
            format!("{:.0}", contender.peak_bytes as f64 / 1e6),
            verdict.unwrap_or_default(),
        ]
    });
    let title = format!("{title}, {} rows, {:.0} MB", options.rows, file.metadata()?.len() as f64 / 1e6);
    print_table(&title, &["", "seconds", "peak MB", "answer"], rows);
    Ok(agree)
}

/// Whether `answer` has the rows of `truth` and its bounds hold, and how far off it is.
fn compare(answer: &Answer, truth: &Answer) -> (bool, String) {
    if !answer.keys().eq(truth.keys()) {
        let shared = answer.keys().filter(|label| truth.contains_key(*label)).count();
        return (false, format!("{shared} of {} rows, and {} others", truth.len(), answer.len() - shared));
    }
    let pairs = || answer.values().zip(truth.values().map(|[value, ..]| value));
    let holds = pairs().all(|([_, lower, upper], truth)| lower <= truth && truth <= upper);
    let worst = pairs().map(|([value, ..], truth)| (value / truth - 1.0).abs()).fold(0.0, f64::max);
    (holds, if worst == 0.0 { "exact".into() } else { format!("off by {}", percent(worst)) })
}
