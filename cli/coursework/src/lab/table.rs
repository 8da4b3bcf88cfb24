//! Reads and writes CSV files in the forms that spreadsheets and course sites use.

use anyhow::{Context, Result, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use std::fs::File;
use std::io::Read;
use std::path::Path;

const LARGEST_FILE_MIB: u64 = 64;
const LAST_HEADER_LINE: usize = 50;
/// The byte order mark (BOM). At the start of a file, it says which Unicode encoding the file has.
const BOM: char = '\u{feff}';

/// The ways in which one program's CSV files differ from another's.
#[derive(Clone, Copy)]
pub struct Dialect {
    delimiter: u8,
    line_ending: csv::Terminator,
    encoding: &'static Encoding,
    has_bom: bool,
}

pub struct Table {
    pub dialect: Dialect,
    pub header: Record,
    /// The rows below the header, without those in which every cell is empty.
    pub records: Vec<Record>,
}

/// Says whether a line's cells are the headings that the caller is looking for.
type HeaderTest = fn(&[String]) -> bool;

/// One row of a file.
pub struct Record {
    /// The number of the line that it starts on, for error messages.
    pub line: usize,
    pub cells: Vec<String>,
}

impl Table {
    /// Skips anything above the header, such as a title or Excel's `sep=;`. None if no line near
    /// the top of the file is the header.
    pub fn read(path: &Path, is_header: HeaderTest) -> Result<Option<Table>> {
        let limit = LARGEST_FILE_MIB << 20;
        let mut bytes: Vec<u8> = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .context("cannot read it")?;
        ensure!(bytes.len() as u64 <= limit, "it is larger than {LARGEST_FILE_MIB} MiB");
        Table::parse(&bytes, is_header)
    }

    pub fn parse(bytes: &[u8], is_header: HeaderTest) -> Result<Option<Table>> {
        let (original, encoding) = decode(bytes)?;
        ensure!(!original.trim().is_empty(), "it is empty");
        // The CSV reader counts lines correctly only if each one ends in a line feed alone.
        let text = original.replace("\r\n", "\n").replace('\r', "\n");
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        for (index, line) in lines.iter().enumerate().take(LAST_HEADER_LINE) {
            // The sniffer sees only this line. Given a whole class, it often mistakes the space or
            // the comma that every name has for the delimiter.
            let Ok(sniffed) = csv_nose::Sniffer::new().sniff_bytes(line.as_bytes()) else {
                continue;
            };
            let delimiter = sniffed.dialect.delimiter;
            let first = read_records(line.trim_end_matches('\n'), delimiter, index)?;
            if first.first().is_some_and(|record| is_header(&record.cells)) {
                let mut records = read_records(&lines[index..].concat(), delimiter, index)?;
                let header = records.remove(0);
                let has_bom = Encoding::for_bom(bytes).is_some();
                let dialect =
                    Dialect { delimiter, line_ending: line_ending(&original), encoding, has_bom };
                return Ok(Some(Table { dialect, header, records }));
            }
        }
        Ok(None)
    }
}

/// `lines_above` is the number of lines that the file has before `text`.
fn read_records(text: &str, delimiter: u8, lines_above: usize) -> Result<Vec<Record>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut records: Vec<Record> = Vec::new();
    for record in reader.records() {
        let record = record?;
        if record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        // A record's position is in front of any blank lines that are above it.
        let position = record.position().context("a row has no position")?;
        let rest = &text.as_bytes()[position.byte() as usize..];
        let blank_lines = rest.iter().take_while(|byte| **byte == b'\n').count();
        let line = lines_above + position.line() as usize + blank_lines;
        // The reader accepts a quotation that is never closed, and puts all later rows into it.
        let is_open = record.iter().any(|cell| cell.contains('\n'))
            && rest.iter().filter(|byte| **byte == b'"').count() % 2 == 1;
        ensure!(!is_open, "a quotation mark on line {line} is never closed");
        records.push(Record { line, cells: record.iter().map(String::from).collect() });
    }
    Ok(records)
}

fn decode(bytes: &[u8]) -> Result<(String, &'static Encoding)> {
    // A few names are too little text to tell similar encodings apart, so the detector takes a
    // country's domain as a hint. Any country of Western Europe makes it prefer Windows-1252.
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // If there is a BOM, `decode` follows that and not the guess.
    let (text, encoding, is_damaged) =
        detector.guess(Some(b"fr"), Utf8Detection::Allow).decode(bytes);
    ensure!(
        !text.contains('\0'),
        "it is not a text file. If it is a workbook (.xlsx, .xls or .ods), or UTF-16 with no byte order mark, save it as CSV in UTF-8"
    );
    ensure!(!is_damaged, "some of it is not valid {}. Save it again as CSV", encoding.name());
    Ok((text.into_owned(), encoding))
}

fn line_ending(text: &str) -> csv::Terminator {
    if text.contains("\r\n") {
        csv::Terminator::CRLF
    } else if text.contains('\r') {
        csv::Terminator::Any(b'\r')
    } else {
        csv::Terminator::Any(b'\n')
    }
}

impl Dialect {
    /// Commas, Unix line endings and UTF-8.
    pub fn plain() -> Dialect {
        let line_ending = csv::Terminator::Any(b'\n');
        Dialect { delimiter: b',', line_ending, encoding: UTF_8, has_bom: false }
    }

    /// One row as text, with its line ending.
    pub fn line(&self, cells: &[String]) -> Result<String> {
        let mut writer = csv::WriterBuilder::new()
            .delimiter(self.delimiter)
            .terminator(self.line_ending)
            .from_writer(Vec::new());
        writer.write_record(cells)?;
        Ok(String::from_utf8(writer.into_inner()?)?)
    }

    /// The bytes of a whole file. UTF-16 stays UTF-16. Every other encoding becomes UTF-8, because
    /// a submission's name may have letters that the older encodings lack.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let with_bom = format!("{BOM}{text}");
        if self.encoding == UTF_16LE {
            with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else if self.has_bom || !text.is_ascii() {
            // Without a BOM, Excel assumes an older encoding and shows accents wrongly.
            with_bom.into_bytes()
        } else {
            text.as_bytes().to_vec()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: &[u8]) -> Table {
        Table::parse(bytes, |cells| cells[0] == "student").unwrap().unwrap()
    }

    /// Reads a file, and writes it again in its own dialect.
    fn written_again(bytes: &[u8]) -> Vec<u8> {
        let Table { dialect, header, records } = parse(bytes);
        let mut text = dialect.line(&header.cells).unwrap();
        for record in records {
            text += &dialect.line(&record.cells).unwrap();
        }
        dialect.encode(&text)
    }

    #[test]
    fn a_file_keeps_its_dialect() {
        let unicode = "\u{feff}student\tseed\r\nZoë\t007\r\n";
        let little_endian: Vec<u8> = unicode.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big_endian: Vec<u8> = unicode.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let files: [&[u8]; 6] = [
            b"student,seed\n\"Lee, Ann\",1\n",
            b"student;seed\r\nLee, Ann;1\r\n",
            b"student,seed\rada,1\r",
            b"\xef\xbb\xbfstudent\nada\n",
            &little_endian,
            &big_endian,
        ];
        for file in files {
            assert_eq!(written_again(file), file);
        }
        assert_eq!(parse(&big_endian).records[0].cells, ["Zoë", "007"]);
    }

    #[test]
    fn accents_are_written_in_utf_8_with_a_bom() {
        for name in ["Übung Größe", "Hélène", "Anaïs", "Loïc", "O’Neil"] {
            let text = format!("student;seed\r\n{name};s1\r\n");
            let expected = format!("\u{feff}{text}").into_bytes();
            assert_eq!(written_again(&encoding_rs::WINDOWS_1252.encode(&text).0), expected);
            assert_eq!(written_again(text.as_bytes()), expected);
        }
    }
}
