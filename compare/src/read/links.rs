//! Reads the rows of `osu_pairs` into matrices as they come: a million links as `Row`s would take a gigabyte.

use std::fmt;

use indexmap::IndexMap;
use osu_rs_common::results::{Row, Run, is_rate};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::study::{Link, Links, further_arguments, is_only_a_link, link_of};

/// A run and its matrices. Of `osu_pairs`, only the first link of each matrix is among the rows.
pub struct SplitRun(pub Run, pub Vec<Links>);

impl<'de> Deserialize<'de> for SplitRun {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Parts {
            rows: SplitRows,
            #[serde(flatten)]
            rest: Map<String, Value>,
        }
        let Parts { rows: SplitRows { rows, matrices }, mut rest } = Parts::deserialize(deserializer)?;
        rest.insert("rows".into(), Value::Array(Vec::new()));
        let run: Run = serde_json::from_value(rest.into()).map_err(D::Error::custom)?;
        let named = |((size, unit, arguments), links): (MatrixKey, Vec<Link>)| {
            let is_rate = is_rate(&unit);
            let subject = match arguments {
                // A lone pair's curve says it all.
                Some(_) if links.len() == 1 => return None,
                Some(arguments) => format!("{} {arguments}", run.benchmark).trim_end().into(),
                None => if is_rate { "Bandwidth" } else { "Latency" }.into(),
            };
            Some(Links { subject, size, unit, is_rate, links })
        };
        let matrices = matrices.into_iter().filter_map(named).collect();
        Ok(Self(Run { rows, ..run }, matrices))
    }
}

/// The size, the unit, and a user's further arguments.
type MatrixKey = (u64, String, Option<String>);

#[derive(Default)]
struct SplitRows {
    rows: Vec<Row>,
    matrices: IndexMap<MatrixKey, Vec<Link>>,
}

impl<'de> Deserialize<'de> for SplitRows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for SplitRows {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut rows: A) -> Result<Self, A::Error> {
        while let Some(row) = rows.next_element::<Row>()? {
            if let Some(ends) = link_of(&row) {
                let key = (row.size, row.unit.clone(), further_arguments(&row).map(String::from));
                let links = self.matrices.entry(key).or_default();
                links.push(Link { ends, value: row.value });
                if links.len() > 1 && is_only_a_link(&row) {
                    continue;
                }
            }
            self.rows.push(row);
        }
        Ok(self)
    }
}
