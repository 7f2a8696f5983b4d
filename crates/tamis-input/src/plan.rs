//! Binds a request to one source: which cells to cut out of its records, and how to read them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tamis::simd::Level;

use crate::batch::Buffer;
use crate::condition::Condition;
use crate::extract::Extractor;
use crate::formats::{Layout, Splitter, Wanted};
use crate::input::Opened;
use crate::number::Mark;
use crate::options::{Settings, find_name};
use crate::pattern::Pattern;
use crate::time::{Calendar, TimeRules};
use crate::{Column, Error, Request, Result, Schema, Source};

/// Where a cell comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Record,
    /// The format cuts it out: the field at this position in the layout.
    Own(usize),
    /// The format looks for it: a name that was not in the first records.
    Unseen(String),
    /// The blank-separated field at this position, from 0.
    Blank(usize),
    /// A group of `--pattern`.
    Group(usize),
    /// The time at the start of the record.
    Stamp,
    /// Earlier slots, escaped and joined by tabs.
    Key(Vec<usize>),
    /// Earlier slots, joined by spaces.
    Phrase(Vec<usize>),
    /// This source lacks a field that the first has.
    Nowhere,
}

/// One cell of every record, and how this source writes numbers and dates in it.
pub(crate) struct Slot {
    pub name: String,
    pub origin: Origin,
    pub mark: Mark,
    pub calendar: Calendar,
}

/// A request bound to a source.
pub(crate) struct Plan {
    /// Tells plans apart, so that a reader knows when to renew what it remembers.
    pub id: u64,
    pub layout: Layout,
    pub splitter: Arc<dyn Splitter>,
    pub slots: Vec<Slot>,
    /// Each column with its slot.
    pub columns: Vec<(Column, usize)>,
    pub conditions: Vec<(Condition, usize)>,
    /// For each column, its test if it is one.
    pub tests: Vec<Option<Condition>>,
    pub pattern: Option<Pattern>,
    /// The slots of fields whose existence only the records can show, with their names.
    pub optional: Vec<(usize, String)>,
    pub time: TimeRules,
    pub level: Level,
    pub raw: bool,
    pub verbatim: bool,
    /// What stands before the raw records.
    pub header: Option<Vec<u8>>,
    pub lenient: bool,
    decimal: Option<u8>,
}

struct Binder<'a> {
    source: &'a Source,
    layout: &'a Layout,
    settings: &'a Settings,
    schema: &'a Schema,
    /// The names that are known to be somewhere in the input, if a source may lack them.
    elsewhere: HashSet<&'a str>,
    /// The position of each of the layout's names.
    positions: HashMap<&'a str, usize>,
    slots: Vec<Slot>,
    slot_of: HashMap<Origin, usize>,
}

impl Binder<'_> {
    fn slot(&mut self, name: &str, origin: Origin) -> usize {
        *self.slot_of.entry(origin.clone()).or_insert_with(|| {
            self.slots.push(Slot {
                name: name.into(),
                origin,
                mark: Mark::Point,
                calendar: Calendar::default(),
            });
            self.slots.len() - 1
        })
    }

    /// The field called or numbered `name`, if the first records show that there is one.
    fn known(&self, name: &str) -> Option<Origin> {
        let group = self.settings.pattern.as_ref().and_then(|pattern| pattern.group(name));
        let position = || self.positions.get(name).copied().or_else(|| find_name(&self.layout.names, name));
        group.map(Origin::Group).or_else(|| match position() {
            Some(position) => Some(self.layout.origin(position)),
            None => self.layout.numbered(name.trim().parse::<usize>().ok()?.checked_sub(1)?),
        })
    }

    fn field(&mut self, name: &str) -> Result<usize> {
        let is_elsewhere = self.elsewhere.contains(name);
        let is_group = self.settings.pattern.as_ref().is_some_and(|pattern| pattern.group(name).is_some());
        let origin = match self.known(name) {
            // Names that differ only in case are different members of an object.
            _ if is_elsewhere
                && self.layout.has_open_fields
                && !is_group
                && !self.positions.contains_key(name) =>
            {
                Origin::Unseen(name.into())
            }
            // Another table's column may have a number for a name.
            Some(_)
                if is_elsewhere
                    && !is_group
                    && !self.positions.contains_key(name)
                    && find_name(&self.layout.names, name).is_none() =>
            {
                Origin::Nowhere
            }
            Some(origin) => origin,
            None if self.layout.has_open_fields => Origin::Unseen(name.trim().into()),
            None if is_elsewhere => Origin::Nowhere,
            None => {
                let (source, known) = (self.source.name().into(), self.layout.known_fields(self.settings));
                return Err(Error::UnknownField { name: source, field: name.into(), known });
            }
        };
        Ok(self.slot(name, origin))
    }

    /// The slot for one field, or for several that `join` puts together.
    fn fields(&mut self, list: &str, join: fn(Vec<usize>) -> Origin) -> Result<usize> {
        let parts: Vec<_> = list.split(',').collect();
        let (mut slots, mut from) = (Vec::new(), 0);
        while from < parts.len() {
            let is_name = |&to: &usize| {
                let name = parts[from..to].join(",");
                self.known(&name).is_some()
                    || self.elsewhere.contains(name.as_str())
                    || self.schema.fields.iter().any(|field| field.name == name)
            };
            let to = (from + 2..=parts.len()).rev().find(is_name).unwrap_or(from + 1);
            slots.push(self.field(&parts[from..to].join(","))?);
            from = to;
        }
        Ok(if let [only] = slots[..] { only } else { self.slot(list, join(slots)) })
    }

    fn column(&mut self, column: &Column) -> Result<usize> {
        match column {
            Column::Record => Ok(self.slot("record", Origin::Record)),
            Column::Text(list) => self.fields(list, Origin::Key),
            Column::Float(name) | Column::Amount(name) => self.field(name),
            Column::Test(_) => self.field(column.field().unwrap_or_default()),
            Column::Time(Some(list)) => self.fields(list, Origin::Phrase),
            Column::Time(None) => match self.schema.time.as_deref().or(self.layout.time) {
                Some(name) => self.field(name),
                None => {
                    let known = self.layout.known_fields(self.settings);
                    Err(Error::file(
                        self.source.name(),
                        format!("no time was found; name one with --time: {known}"),
                    ))
                }
            },
        }
    }
}

impl Plan {
    /// Binds `request`, and settles from the source's first records how its numbers and dates are written.
    pub fn new(
        source: &Source,
        opened: &Opened,
        settings: &Settings,
        schema: &Schema,
        request: &Request,
    ) -> Result<Self> {
        let mut plan = Self::bind(source, &opened.layout, settings, schema, request)?;
        if plan.verbatim {
            plan.header = plan.header.map(|_| opened.content.head[..opened.layout.preamble].into());
        }
        let typed = plan.columns.iter().zip(&plan.tests).filter(|(column, test)| match test {
            Some(test) => test.is_typed(),
            None => !matches!(column.0, Column::Record | Column::Text(_)),
        });
        let tested = plan.conditions.iter().filter(|test| test.0.is_typed());
        let typed: Vec<_> = typed.map(|(column, _)| column.1).chain(tested.map(|test| test.1)).collect();
        if !typed.is_empty() {
            let sample = Sample::new(&plan, &opened.sample);
            for slot in typed {
                let cells = sample.cells(&plan, slot);
                plan.slots[slot].mark = plan.settle_mark(&cells);
                plan.slots[slot].calendar = Calendar::settle(&cells, source.modified());
            }
        }
        Ok(plan)
    }

    /// Finds the fields of `request`, and no more.
    pub fn bind(
        source: &Source,
        layout: &Layout,
        settings: &Settings,
        schema: &Schema,
        request: &Request,
    ) -> Result<Self> {
        static PLANS: AtomicU64 = AtomicU64::new(1);
        let positions = layout.names.iter().map(String::as_str).zip(0..).collect();
        let known = request.survey.as_ref().or(request.lenient.then_some(&schema.fields));
        let elsewhere = known.into_iter().flatten().map(|field| field.name.as_str()).collect();
        let (slots, slot_of) = (Vec::new(), HashMap::new());
        let mut binder = Binder { source, layout, settings, schema, elsewhere, positions, slots, slot_of };
        let tests =
            request.columns.iter().map(|column| column.test(&settings.time)).collect::<Result<_>>()?;
        let columns = request.columns.iter().map(|column| Ok((column.clone(), binder.column(column)?)));
        let columns = columns.collect::<Result<_>>()?;
        let conditions =
            settings.conditions.iter().map(|test| Ok((test.clone(), binder.field(&test.field)?)));
        let conditions = conditions.collect::<Result<_>>()?;

        let mut wanted = Wanted {
            strict: settings.options.strict,
            other_names: request.survey.is_some(),
            ..Wanted::none(settings.level)
        };
        let mut optional = Vec::new();
        for (index, slot) in binder.slots.iter().enumerate() {
            match &slot.origin {
                Origin::Own(position) => wanted.add(index, *position, &layout.names[*position]),
                Origin::Unseen(name) => wanted.add(index, usize::MAX, name),
                Origin::Blank(_) => wanted.blank_fields = true,
                _ => continue,
            }
            let is_open = layout.has_open_fields || matches!(slot.origin, Origin::Blank(_));
            if is_open && !binder.elsewhere.contains(slot.name.as_str()) {
                optional.push((index, slot.name.clone()));
            }
        }
        Ok(Self {
            id: PLANS.fetch_add(1, Ordering::Relaxed),
            layout: layout.clone(),
            splitter: layout.splitter(wanted),
            slots: binder.slots,
            columns,
            conditions,
            tests,
            pattern: settings.pattern.clone(),
            optional,
            time: settings.time.clone(),
            level: settings.level,
            raw: request.raw,
            verbatim: request.raw && request.columns.is_empty() && settings.options.verbatim,
            header: layout.header.clone().filter(|_| request.raw),
            lenient: request.lenient,
            decimal: settings.options.decimal,
        })
    }

    /// The decimal mark of a column that starts with `cells`.
    pub fn settle_mark(&self, cells: &[&[u8]]) -> Mark {
        match self.decimal {
            Some(b',') => Mark::Comma,
            Some(_) => Mark::Point,
            None => Mark::settle(cells, self.layout.dialect.map(|dialect| dialect.delimiter)),
        }
    }
}

/// The first records of a source, split by a plan.
pub(crate) struct Sample {
    extractor: Extractor,
    buffer: Buffer,
}

impl Sample {
    /// `text` holds whole records.
    pub fn new(plan: &Plan, text: &[u8]) -> Self {
        let (mut extractor, mut buffer) = (Extractor::default(), Buffer::default());
        buffer.append(text);
        extractor.split(plan, &mut buffer);
        Self { extractor, buffer }
    }

    /// The cells of `slot` that are not empty.
    pub fn cells(&self, plan: &Plan, slot: usize) -> Vec<&[u8]> {
        let filled = self.extractor.cells(plan, slot).iter().filter(|cell| !cell.is_empty());
        filled.map(|cell| cell.of(self.buffer.text())).collect()
    }
}
