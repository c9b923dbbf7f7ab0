//! Reads the rows of `osu_pairs` into matrices as they come: a million links as `Row`s would take a gigabyte.

use std::fmt;

use osu_rs_common::results::{Row, Run};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::study::{Link, Links, link_of};

/// A run of whose links only the first of each matrix is among the rows.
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
        let run = serde_json::from_value(rest.into()).map_err(D::Error::custom)?;
        Ok(Self(Run { rows, ..run }, matrices))
    }
}

#[derive(Default)]
struct SplitRows {
    rows: Vec<Row>,
    matrices: Vec<Links>,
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
                let link = Link { ends, value: row.value };
                if let Some(matrix) =
                    self.matrices.iter_mut().rfind(|m| m.size == row.size && m.unit == row.unit)
                {
                    matrix.links.push(link);
                    continue;
                }
                self.matrices.push(Links {
                    size: row.size,
                    unit: row.unit.clone(),
                    is_rate: row.is_rate(),
                    links: vec![link],
                });
            }
            self.rows.push(row);
        }
        Ok(self)
    }
}
