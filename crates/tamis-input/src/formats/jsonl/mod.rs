//! `jsonl`: one JSON object on each line. Fields are names, with dots for nesting.

mod scan;

use std::collections::HashSet;
use std::sync::Arc;

use bstr::ByteSlice;
use fearless_simd::dispatch;
use tamis::simd::Level;

use self::scan::{Kind, Name, Scanner, Value, Visitor};
use super::lines::Lines;
use super::{Clues, Driver, Format, Layout, Splitter, Wanted};
use crate::records::{Built, Misread, Records, Span};

/// The most names that are listed from the first records. Any other can still be asked for.
const MOST_NAMES: usize = 1000;

pub(super) const DRIVER: Driver = Driver {
    name: "jsonl",
    extensions: &["jsonl", "ndjson", "jsonlines"],
    recognises,
    layout,
    splitter: |layout, wanted| Arc::new(Jsonl::new(layout, &wanted)),
};

/// Shows `visitor` the members of `line`, and says whether it is a JSON object.
fn visit(level: Level, line: &[u8], visitor: &mut impl Visitor) -> bool {
    let record = Span::new(0, line.len());
    dispatch!(level, simd => Scanner::default().object(simd, line, record, visitor).is_some())
}

fn is_object(clues: &Clues, line: &[u8]) -> bool {
    visit(clues.settings.level, line, &mut Tracker::new(&[Node::default()], &mut []))
}

fn recognises(clues: &Clues) -> bool {
    let is_object = |line: &[u8]| is_object(clues, line);
    // Once a field is named, plain lines cannot be what is meant.
    let is_asked_for = !clues.settings.named_fields().is_empty();
    clues.head.mostly(is_object)
        || (is_asked_for && (is_document(clues) || clues.head.lines().any(is_object)))
}

/// Whether the text starts like an array of objects, or like an object spread over lines.
fn is_document(clues: &Clues) -> bool {
    match clues.head.lines().next() {
        Some([b'{' | b'[']) => true,
        Some([b'[', rest @ ..]) => rest.trim_ascii_start().starts_with(b"{"),
        _ => false,
    }
}

fn layout(clues: &Clues) -> Result<Layout, String> {
    if is_document(clues) {
        return Err(
            "it is a JSON document, not one object to a line; pipe it through jq -c '.[]' or jq -c .".into(),
        );
    }
    let mut census = Census::default();
    // Later sources take their names from the first, which spares a folder of small files most of this.
    let inherited = clues.first.filter(|first| first.format == Format::Jsonl).map(|first| &first.names);
    for name in inherited.into_iter().flatten() {
        census.add(name.as_bytes());
    }
    for line in clues.head.lines().take(if inherited.is_some() { 10 } else { usize::MAX }) {
        if is_object(clues, line) {
            visit(clues.settings.level, line, &mut census);
        }
    }
    census.names.truncate(MOST_NAMES);
    let layout = Layout::new(Format::Jsonl, clues.head, &[]);
    Ok(Layout { names: census.names, has_open_fields: true, ..layout })
}

/// Lists the dotted names of all values other than objects, in order of appearance.
#[derive(Default)]
struct Census {
    names: Vec<String>,
    known: HashSet<Vec<u8>>,
    /// The name of the current member. A place is the length of an object's name with its dot.
    path: Vec<u8>,
}

impl Census {
    fn add(&mut self, name: &[u8]) {
        if !self.known.contains(name) {
            self.known.insert(name.into());
            self.names.push(name.to_str_lossy().into());
        }
    }
}

impl Visitor for Census {
    fn member(&mut self, place: usize, name: Name) -> Option<usize> {
        self.path.truncate(place);
        self.path.extend_from_slice(name);
        self.path.push(b'.');
        Some(self.path.len())
    }

    fn value(&mut self, place: usize, value: Value) -> bool {
        if value.kind != Kind::Object {
            let path = std::mem::take(&mut self.path);
            self.add(&path[..place - 1]);
            self.path = path;
        }
        true
    }
}

/// A dotted prefix of some wanted name. Node 0 is the empty one.
#[derive(Default)]
struct Node {
    /// Each member name that leads on from here, and the node that it leads to.
    members: Vec<(Box<[u8]>, usize)>,
    /// A bit for the length of each of those names, which turns most other names away at once.
    lengths: u64,
    /// The wanted field that has just this name.
    field: Option<usize>,
}

/// Picks the wanted values out of one record.
struct Tracker<'a> {
    nodes: &'a [Node],
    found: &'a mut [Option<Value>],
    /// How many members it has been shown, less the objects and the wanted values among them.
    others: isize,
}

impl<'a> Tracker<'a> {
    fn new(nodes: &'a [Node], found: &'a mut [Option<Value>]) -> Self {
        found.fill(None);
        Self { nodes, found, others: 0 }
    }
}

impl Visitor for Tracker<'_> {
    #[inline(always)]
    fn member(&mut self, place: usize, name: Name) -> Option<usize> {
        let node = &self.nodes[place];
        self.others += 1;
        if node.lengths >> (name.len() % 64) & 1 == 0 {
            return None;
        }
        let is_same = |known: &[u8]| known.len() == name.len() && known.iter().zip(name).all(|(a, b)| a == b);
        node.members.iter().find(|member| is_same(&member.0)).map(|member| member.1)
    }

    /// A name that holds a dot wins over nesting, and of equal names the last wins.
    #[inline(always)]
    fn value(&mut self, place: usize, value: Value) -> bool {
        self.others -= isize::from(value.kind == Kind::Object || self.nodes[place].field.is_some());
        let Some(field) = self.nodes[place].field else { return false };
        if self.found[field].is_none_or(|earlier| value.depth <= earlier.depth) {
            self.found[field] = Some(value);
        }
        true
    }
}

struct Jsonl {
    lines: Lines,
    nodes: Vec<Node>,
    /// The slot of each wanted field.
    slots: Vec<usize>,
    strict: bool,
    other_names: bool,
}

impl Jsonl {
    fn new(layout: &Layout, wanted: &Wanted) -> Self {
        let (mut nodes, mut prefixes) = (vec![Node::default()], vec![None]);
        for (index, field) in wanted.fields.iter().enumerate() {
            let name = field.name.as_str();
            // Each prefix can be reached from every shorter one, by a member whose name spans the dots between.
            let mut above = vec![(0, 0)];
            for end in name.match_indices('.').map(|dot| dot.0).chain([name.len()]) {
                let node =
                    prefixes.iter().position(|&known| known == Some(&name[..end])).unwrap_or_else(|| {
                        for &(parent, start) in &above {
                            let (node, member): (_, &str) = (nodes.len(), &name[start..end]);
                            let parent: &mut Node = &mut nodes[parent];
                            parent.members.push((member.as_bytes().into(), node));
                            parent.lengths |= 1 << (member.len() % 64);
                        }
                        nodes.push(Node::default());
                        prefixes.push(Some(&name[..end]));
                        nodes.len() - 1
                    });
                above.push((node, end + 1));
                if end == name.len() {
                    nodes[node].field = Some(index);
                }
            }
        }
        let slots = wanted.fields.iter().map(|field| field.slot).collect();
        Self {
            lines: Lines::new(layout, wanted.level),
            nodes,
            slots,
            strict: wanted.strict,
            other_names: wanted.other_names,
        }
    }
}

/// The text of a value: a string without its quotes and escapes, nothing for null, and the rest as written.
#[inline(always)]
fn cell(text: &[u8], value: Value, built: &mut Built) -> Span {
    match value.kind {
        Kind::Null => Span::EMPTY,
        Kind::Escaped => built.add(|bytes| scan::unescape(value.span.of(text), bytes)),
        _ => value.span,
    }
}

impl Splitter for Jsonl {
    fn eol(&self) -> u8 {
        self.lines.eol
    }

    fn split(&self, text: &[u8], out: &mut Records) {
        self.lines.split(text, out);
        if self.slots.is_empty() && !self.strict && !self.other_names {
            return;
        }
        let (mut scanner, mut found) = (Scanner::default(), vec![None; self.slots.len()]);
        let (mut alike, mut census) = (0, Census::default());
        dispatch!(self.lines.level, simd => {
            for (row, &record) in out.spans.iter().enumerate() {
                // Where records seldom look alike, trying costs more than it saves.
                let is_alike = 4 * alike + 24 > 3 * row
                    && scanner.alike(simd, text, record, &mut Tracker::new(&self.nodes, &mut found)).is_some();
                alike += usize::from(is_alike);
                if !is_alike {
                    let mut tracker = Tracker::new(&self.nodes, &mut found);
                    if scanner.object(simd, text, record, &mut tracker).is_none() {
                        out.faults.push((row, Misread::Syntax("is not a JSON object on one line")));
                        found.fill(None);
                    } else if self.other_names && tracker.others > 0 {
                        visit(self.lines.level, record.of(text), &mut census);
                    }
                }
                for (&slot, value) in self.slots.iter().zip(&found) {
                    out.present[slot] |= value.is_some();
                    out.cells[slot].push(value.map_or(Span::EMPTY, |value| cell(text, value, &mut out.built)));
                }
            }
        });
        out.names = census.names;
    }
}
