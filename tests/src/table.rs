//! Reads OMB's tables.

/// A column header and the rows under it.
#[derive(Clone, Debug)]
pub struct Table {
    pub header: String,
    /// Each row's fields.
    pub rows: Vec<Vec<String>>,
    lines: Vec<String>,
}

impl Table {
    /// Every run of rows that follows a `#` line.
    pub fn all_in(output: &str) -> Vec<Table> {
        let is_row = |line: &str| line.trim_start().starts_with(|first: char| first.is_ascii_digit());
        let lines: Vec<&str> = output.lines().collect();
        let table_at = |index: usize| {
            let below = lines[index + 1..].iter().take_while(|line| is_row(line));
            let below: Vec<String> = below.map(|&line| line.to_owned()).collect();
            let rows = below.iter().map(|line| line.split_whitespace().map(String::from).collect()).collect();
            Table { header: lines[index].to_owned(), rows, lines: below }
        };
        let headers = (0..lines.len()).filter(|&index| lines[index].starts_with('#'));
        headers.map(table_at).filter(|table| !table.rows.is_empty()).collect()
    }

    #[track_caller]
    pub fn sizes(&self) -> Vec<u64> {
        self.rows.iter().map(|row| row[0].parse().expect("a size is an integer")).collect()
    }

    /// Each row's field under this title. Titles hold blanks, so go by where they end.
    #[track_caller]
    pub fn column(&self, title: &str) -> Vec<&str> {
        let start = self.header.find(title).unwrap_or_else(|| panic!("no {title:?} in {:?}", self.header));
        let index = self.index_ending_near(start + title.len());
        self.rows.iter().map(|row| row[index].as_str()).collect()
    }

    /// Each row's number under this title.
    #[track_caller]
    pub fn figures(&self, title: &str) -> Vec<f64> {
        self.column(title).iter().map(|field| field.parse().expect("a figure is a number")).collect()
    }

    #[track_caller]
    fn index_ending_near(&self, position: usize) -> usize {
        let line = format!("{} ", self.lines[0]);
        let ends =
            line.as_bytes().windows(2).enumerate().filter(|(_, pair)| pair[0] != b' ' && pair[1] == b' ');
        let distances = ends.map(|(last, _)| (last + 1).abs_diff(position));
        let (index, distance) = distances.enumerate().min_by_key(|&(_, distance)| distance).unwrap();
        assert!(distance <= 8, "a title has no value:\n{}\n{line}", self.header);
        index
    }
}

/// The text with each decimal figure replaced, so that two runs compare equal.
///
/// A figure padded by two blanks or more keeps its right edge, and every figure its number of decimals.
pub fn masked(text: &str) -> String {
    let mut result = String::new();
    for piece in text.split_inclusive([' ', ':', '\n']) {
        let word = piece.trim_end_matches([' ', ':', '\n']);
        let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        match word.split_once('.') {
            Some((whole, decimals)) if digits(whole) && digits(decimals) => {
                if result.ends_with("  ") {
                    result.push_str(&" ".repeat(whole.len() - 1));
                }
                result.push_str(&format!("#.{}{}", "#".repeat(decimals.len()), &piece[word.len()..]));
            }
            _ => result.push_str(piece),
        }
    }
    result
}
