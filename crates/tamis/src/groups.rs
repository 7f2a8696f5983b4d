//! Many summaries of one kind in one file: one for each group or period.

use std::collections::BTreeMap;

use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{AnySummary, Error, Fact, Facts, Hashing, Registry, Result, Summary};

const MEMBERS: Tag = *b"grps";
const PERIOD: &str = "period";
const FIELD: &str = "by";
const PARTIAL: &str = "partial";

/// Which records a summary has seen: those of a period, those with a name, both, or all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupKey {
    /// The period's number.
    pub period: Option<i64>,
    /// The value of the field that records are grouped by.
    pub name: Option<Vec<u8>>,
}

/// A summary for each group. Two of them merge group by group.
#[derive(Debug)]
pub struct Groups {
    hashing: Hashing,
    period: Option<String>,
    field: Option<String>,
    partial: bool,
    /// Each in its saved form, which is smaller than a live one and is opened one at a time.
    members: BTreeMap<GroupKey, Box<[u8]>>,
}

impl Groups {
    /// No groups yet. `period` says what a period is, such as `1h`, if groups have one.
    pub fn new(hashing: Hashing, period: Option<String>) -> Self {
        Self { hashing, period, field: None, partial: false, members: BTreeMap::new() }
    }

    /// What a period is, if groups have one.
    pub fn period(&self) -> Option<&str> {
        self.period.as_deref()
    }

    /// Says which field the groups' names come from. Two merge only if they agree on it.
    pub fn with_field(self, field: Option<String>) -> Self {
        Self { field, ..self }
    }

    /// Says whether some records were in no group.
    pub fn with_partial(self, partial: bool) -> Self {
        Self { partial, ..self }
    }

    /// The field that the groups' names come from, if that has been said.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// Whether some records were in no group, so that the groups do not add up to the whole.
    pub fn is_partial(&self) -> bool {
        self.partial
    }

    /// Sets the summary of a group.
    pub fn insert(&mut self, group: GroupKey, summary: &dyn AnySummary) {
        self.members.insert(group, summary.to_bytes().into());
    }

    /// Each group with its summary, in order.
    pub fn iter(&self) -> impl Iterator<Item = Result<(&GroupKey, Box<dyn AnySummary>)>> {
        self.members.iter().map(|(group, bytes)| Ok((group, self.member(bytes)?)))
    }

    fn member(&self, bytes: &[u8]) -> Result<Box<dyn AnySummary>> {
        let file = Reader::from_bytes(bytes, self.hashing.secret())?;
        check(file.kind() != Self::KIND, "it has groups inside a group")?;
        Registry::default().read(file)
    }
}

impl Summary for Groups {
    const KIND: &'static str = "groups";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let mut facts = vec![("keys", Fact::Count(self.members.len() as u64))];
        facts.extend(self.iter().flatten().next().map(|(_, first)| ("of", Fact::Text(first.kind().into()))));
        facts.extend(self.period.clone().map(|period| (PERIOD, Fact::Text(period))));
        facts.extend(self.field.clone().map(|field| (FIELD, Fact::Text(field))));
        facts
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        check_same_period(self.period(), other.period())?;
        if self.field != other.field {
            let [ours, theirs] = [self, other].map(|groups| groups.field().unwrap_or("none"));
            return Err(Error::Mismatch(format!(
                "they are grouped by different fields ({ours} and {theirs})"
            )));
        }
        if let (Some(ours), Some(theirs)) = (self.iter().next(), other.iter().next()) {
            let ((_, mut ours), (_, theirs)) = (ours?, theirs?);
            // A trial, which finds any difference of kind or settings even if no group is shared.
            ours.merge_any(&*theirs)?;
        }
        let merged = other.members.iter().map(|(group, theirs)| {
            let Some(ours) = self.members.get(group) else { return Ok((group.clone(), theirs.clone())) };
            let mut ours = self.member(ours)?;
            ours.merge_any(&*self.member(theirs)?)?;
            Ok((group.clone(), ours.to_bytes().into()))
        });
        let merged = merged.collect::<Result<Vec<_>>>()?;
        self.members.extend(merged);
        self.partial |= other.partial;
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.size(self.members.len());
        for (GroupKey { period, name }, bytes) in &self.members {
            to.number(period.is_some()).signed(period.unwrap_or(0));
            to.number(name.is_some()).bytes(name.as_deref().unwrap_or_default()).bytes(bytes);
        }
        if let Some(period) = &self.period {
            file.setting(PERIOD, period);
        }
        if let Some(field) = &self.field {
            file.setting(FIELD, field);
        }
        if self.partial {
            file.setting(PARTIAL, true);
        }
        file.section(MEMBERS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let mut groups = Self::new(file.hashing(), file.setting(PERIOD).map(String::from))
            .with_field(file.setting(FIELD).map(String::from))
            .with_partial(file.setting(PARTIAL).is_some());
        file.decode(MEMBERS, |from| {
            for _ in 0..from.count()? {
                let period = from.flag()?.then_some(from.signed()?);
                let name = from.flag()?.then_some(from.bytes()?.to_vec());
                groups.members.insert(GroupKey { period, name }, from.bytes()?.into());
            }
            Ok(())
        })?;
        groups.iter().try_for_each(|member| member.map(drop))?;
        Ok(groups)
    }
}

/// Fails, naming the difference, unless both mean the same by a period.
pub(crate) fn check_same_period(ours: Option<&str>, theirs: Option<&str>) -> Result<()> {
    if ours == theirs {
        return Ok(());
    }
    let [ours, theirs] = [ours, theirs].map(|period| period.unwrap_or("none"));
    Err(Error::Mismatch(format!("their periods differ ({ours} and {theirs})")))
}
