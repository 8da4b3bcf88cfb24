//! The class list: finds the students, with their names, ids and seeds, in a CSV file.

use anyhow::{Context, Result, bail, ensure};
use std::{collections::BTreeSet, path::Path};

use super::table::{Dialect, Record, Table};

// Headings are compared in lower case, without spaces or punctuation. The lists have those that
// Canvas and Moodle write, and some that people commonly type.
const NAME_HEADINGS: &[&str] = &["student", "fullname", "studentname"];
const FIRST_NAME_HEADINGS: &[&str] = &["firstname", "givenname"];
const LAST_NAME_HEADINGS: &[&str] = &["lastname", "surname", "familyname"];
const ID_HEADINGS: &[&str] = &[
    "id",
    "sisuserid",
    "sisloginid",
    "integrationid",
    "idnumber",
    "identifier",
    "studentid",
    "studentnumber",
    "userid",
    "username",
    "login",
    "loginid",
    "email",
    "emailaddress",
];

pub struct Roster {
    pub dialect: Dialect,
    pub headings: Vec<String>,
    /// Canvas has a row under the headings that gives the points for each assignment.
    pub points_row: Option<Vec<String>>,
    pub students: Vec<Student>,
}

pub struct Student {
    /// The name that notes use.
    pub name: String,
    /// Every name that the roster gives for the student, `name` included.
    pub names: Vec<String>,
    /// Numbers, logins and e-mail addresses.
    pub ids: Vec<String>,
    /// None if the roster has no column for seeds.
    pub seed: Option<String>,
    /// If another student has the same name: an id or a seed that only this student has.
    pub unique_id: Option<String>,
    /// The student's row as the file has it, with one cell for each heading.
    pub cells: Vec<String>,
    line: usize,
}

/// The positions of the columns that ringside reads.
struct Columns {
    names: Vec<usize>,
    first_and_last_name: Option<(usize, usize)>,
    ids: Vec<usize>,
    seed: Option<usize>,
}

impl Roster {
    pub fn read(path: &Path) -> Result<Roster> {
        let roster = Table::read(path, is_header).and_then(Roster::from_table);
        roster.with_context(|| format!("in the roster {}", path.display()))
    }

    fn from_table(table: Option<Table>) -> Result<Roster> {
        let table = table.context(
            "no line has a heading for the students' names. It needs a column `student`, `Name` or `Full name`, or the columns `First name` and `Last name`",
        )?;
        let (header, body) = (&table.header, &table.records);
        let columns = Columns::find(&header.cells);
        check_headings(header, &columns)?;
        let headings = without_unused_columns(&header.cells, body);

        let mut points_row: Option<Vec<String>> = None;
        let mut students: Vec<Student> = Vec::new();
        for record in body {
            let cells = one_cell_for_each_heading(record, headings.len())?;
            if cells.iter().any(|cell| simplified(cell) == "pointspossible") {
                points_row = Some(cells);
            } else if cells != headings {
                // The headings come again where two lists were pasted together.
                students.extend(columns.student(cells, record.line)?);
            }
        }
        ensure!(!students.is_empty(), "it names no students");
        for index in 0..students.len() {
            students[index].unique_id = unique_id(&students[index], &students)?;
        }
        Ok(Roster { dialect: table.dialect, headings, points_row, students })
    }

    #[cfg(test)]
    pub fn parse(text: &str) -> Result<Roster> {
        Roster::from_table(Table::parse(text.as_bytes(), is_header)?)
    }
}

impl Student {
    /// The seed that `lab export` gives to the student.
    pub fn assigned_seed(&self) -> &str {
        self.seed.as_ref().or(self.unique_id.as_ref()).unwrap_or(&self.name)
    }

    pub fn has_seed(&self, seed: &str) -> bool {
        match &self.seed {
            Some(own) => own == seed,
            // One site writes "Lee, Ann" where another writes "Ann Lee".
            None => {
                let parts = |name: &str| BTreeSet::from_iter(super::matching::words(name));
                self.ids.iter().any(|id| id == seed)
                    || self.names.iter().any(|name| parts(name) == parts(seed))
            }
        }
    }

    /// The name, and an id too if the name alone does not say who is meant.
    pub fn label(&self) -> String {
        match &self.unique_id {
            Some(id) => format!("{} ({id})", self.name),
            None => self.name.clone(),
        }
    }
}

impl Columns {
    fn find(headings: &[String]) -> Columns {
        let all = |wanted: &[&str]| -> Vec<usize> {
            let mut found: Vec<usize> = Vec::new();
            for name in wanted {
                found.extend(headings.iter().position(|heading| simplified(heading) == *name));
            }
            found
        };
        let one = |wanted: &[&str]| all(wanted).first().copied();
        let mut names = all(NAME_HEADINGS);
        let mut last_name = one(LAST_NAME_HEADINGS);
        let first_name = one(FIRST_NAME_HEADINGS);
        // A column `Name` has the whole name, unless there is a column for a part of the name.
        match (first_name, last_name) {
            (None, None) if names.is_empty() => names = all(&["name"]),
            (Some(_), None) => last_name = one(&["name"]),
            _ => {}
        }
        let first_and_last_name = first_name.or(one(&["name"])).zip(last_name);
        Columns { names, first_and_last_name, ids: all(ID_HEADINGS), seed: one(&["seed"]) }
    }

    /// None for a row with no name, such as the row in which Canvas says "Manual Posting".
    fn student(&self, cells: Vec<String>, line: usize) -> Result<Option<Student>> {
        let value = |column: usize| cells[column].trim().to_owned();
        let mut names: Vec<String> = self.names.iter().map(|column| value(*column)).collect();
        if let Some((first, last)) = self.first_and_last_name {
            names.push(format!("{} {}", value(first), value(last)).trim().to_owned());
        }
        names.retain(|name| name.contains(char::is_alphanumeric));
        let Some(name) = names.first().cloned() else { return Ok(None) };
        ensure!(
            !name.contains('\n'),
            "the name on line {line} has a line break in it. Remove it, or look for a missing quotation mark"
        );
        // Canvas writes "Lovelace, Ada" for a student who would type "Ada Lovelace".
        if let Some((last, first)) = name.split_once(", ") {
            names.push(format!("{first} {last}"));
        }

        let mut ids: Vec<String> = Vec::new();
        for column in &self.ids {
            // Moodle's grading worksheet says "Participant 123", and its file names say "123".
            let id = value(*column).trim_start_matches("Participant ").to_owned();
            // The part of an e-mail address before the @ is usually the student's login.
            let login = id.split_once('@').map(|(login, _)| login.to_owned());
            ids.push(id);
            ids.extend(login);
        }
        ids.retain(|id| !id.is_empty());
        let seed = self.seed.map(value);
        Ok(Some(Student { name, names, ids, seed, unique_id: None, cells, line }))
    }
}

fn is_header(cells: &[String]) -> bool {
    let columns = Columns::find(cells);
    !columns.names.is_empty() || columns.first_and_last_name.is_some()
}

fn simplified(heading: &str) -> String {
    heading.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect()
}

/// With two columns of names or of seeds, we could not know which one to believe.
fn check_headings(header: &Record, columns: &Columns) -> Result<()> {
    for column in columns.names.iter().chain(&columns.seed) {
        let heading = header.cells[*column].trim();
        let count = header.cells.iter().filter(|other| other.trim() == heading).count();
        ensure!(count == 1, "line {} has {count} columns called {heading:?}", header.line);
    }
    Ok(())
}

/// A spreadsheet may save empty columns to the right of the table.
fn without_unused_columns(headings: &[String], body: &[Record]) -> Vec<String> {
    let widest = body.iter().map(|record| used_width(&record.cells)).max().unwrap_or(0);
    let width = widest.clamp(used_width(headings), headings.len());
    headings[..width].to_vec()
}

/// The number of cells, up to the last one that is not empty.
fn used_width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
}

/// A row may be short, because some programs leave out the empty cells at its end.
fn one_cell_for_each_heading(record: &Record, count: usize) -> Result<Vec<String>> {
    // Where the delimiter is a semicolon, Excel does not quote "Lee, Ann". A file with one column
    // has no semicolon to show that, so the name has been split at its comma.
    if count == 1 && record.cells.len() == 2 && record.cells[1].starts_with(' ') {
        return Ok(vec![record.cells.join(",")]);
    }
    ensure!(
        used_width(&record.cells) <= count,
        "line {} has more values than there are headings. If a value has a comma in it, put that value in quotation marks",
        record.line
    );
    let mut cells = record.cells.clone();
    cells.resize(count, String::new());
    Ok(cells)
}

/// None if nobody else has the student's name.
fn unique_id(student: &Student, class: &[Student]) -> Result<Option<String>> {
    let same_name: Vec<&Student> = class
        .iter()
        .filter(|other| other.name == student.name && other.line != student.line)
        .collect();
    let Some(first) = same_name.first() else { return Ok(None) };
    for id in student.ids.iter().chain(&student.seed) {
        let is_shared = |other: &&Student| other.ids.contains(id) || other.has_seed(id);
        if !id.is_empty() && !same_name.iter().any(is_shared) {
            return Ok(Some(id.clone()));
        }
    }
    bail!(
        "{:?} is there twice, on lines {} and {}. If they are two students, give each a different value in a column `ID`",
        student.name,
        student.line.min(first.line),
        student.line.max(first.line)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_and_seeds(text: &str) -> Vec<String> {
        let students = Roster::parse(text).unwrap().students;
        students.iter().map(|one| format!("{}={}", one.label(), one.assigned_seed())).collect()
    }

    #[test]
    fn the_same_class_as_spreadsheets_save_it() {
        for text in [
            "student,seed\nAda King,007\nBob,b\n",
            "\u{feff}Student;Seed\r\nAda King;007\r\n;\r\nBob;b\r\n;\r\n",
            "seed\tSTUDENT\t\t\n007\tAda King\t\t\nb\tBob\n",
            "sep=;\nStudent;Seed\nAda King;007\nBob;b",
            "Operating systems, autumn\n\n\nName;Seed\nAda King;007\nBob;b\n",
            "Class list,,\n,,\nstudent, seed, group\nAda King, 007, A\nBob, b\n",
            "student,seed\nAda King,007\nstudent,seed\nBob,b\n",
            "First name,Name,seed\nAda,King,007\nBob,,b\n",
            "Name,Surname,seed\nAda,King,007\nBob,,b\n",
        ] {
            assert_eq!(names_and_seeds(text), ["Ada King=007", "Bob=b"], "{text}");
        }
    }

    #[test]
    fn a_single_column_is_not_split_at_spaces_or_commas() {
        for heading in ["student", "Full name", "Exported at 10:15\nStudent name"] {
            for pattern in ["Ada King#", "King, Ada#"] {
                let names: Vec<String> =
                    (0..20).map(|number| pattern.replace('#', &number.to_string())).collect();
                let roster = Roster::parse(&format!("{heading}\n{}\n", names.join("\n"))).unwrap();
                let found: Vec<String> = roster.students.into_iter().map(|one| one.name).collect();
                assert_eq!(found, names);
            }
        }
    }

    #[test]
    fn a_canvas_gradebook() {
        let text = "Student,ID,SIS Login ID,Section,Lab 1 (77)\n,,,,Manual Posting\n    Points Possible,,,,10.00\n\
                    \"Lee, Ann\",101,al1,A,9.00\n\"Lee, Ann\",102,al2,A,\n\"King, Ada\",103,ak,B,\n";
        assert_eq!(
            names_and_seeds(text),
            ["Lee, Ann (101)=101", "Lee, Ann (102)=102", "King, Ada=King, Ada"]
        );
        let ada = &Roster::parse(text).unwrap().students[2];
        assert!(["King, Ada", "Ada King", "103", "ak"].iter().all(|seed| ada.has_seed(seed)));
        assert!(["101", "B", ""].iter().all(|seed| !ada.has_seed(seed)));

        let split = "LastName,FirstName,ID,Section\nPoints\u{a0}Possible,,,\nKing,Ada,103,B\n";
        assert_eq!(names_and_seeds(split), ["Ada King=Ada King"]);
    }

    #[test]
    fn moodle_exports() {
        for text in [
            "\"First name\",\"Last name\",\"ID number\",Institution,\"Email address\"\nAda,King,123,,ak@example.edu\n",
            "\"First name\",Surname,\"ID number\",\"Email address\"\nAda,King,123,ak@example.edu\n",
            "Identifier,\"Full name\",\"Email address\",Grade\n\"Participant 123\",\"Ada King\",ak@example.edu,\n",
        ] {
            let ada = &Roster::parse(text).unwrap().students[0];
            assert_eq!(ada.name, "Ada King");
            assert_eq!(ada.ids, ["123", "ak@example.edu", "ak"]);
        }
    }

    #[test]
    fn an_error_names_its_cause() {
        for (text, cause) in [
            ("", "it is empty"),
            ("PK\x03\x04\x14\0\0\0", "workbook"),
            ("ada,1\nbob,2\n", "no line has a heading for the students' names"),
            ("student,seed\n", "it names no students"),
            ("student,seed,seed\nada,1,2\n", "line 1 has 2 columns called \"seed\""),
            ("student,seed\r\n\r\nada,1\r\n\r\nLee, Ann,2\r\n", "line 5 has more values"),
            ("student,seed\n\"ada,1\nbob,2\n", "a quotation mark on line 2 is never closed"),
            ("student,seed\n\"ada,1\nbob\",2\n", "the name on line 2 has a line break"),
            ("student,id\nada,1\nbob,2\nada,1\n", "\"ada\" is there twice, on lines 2 and 4"),
        ] {
            let error = Roster::parse(text).err().expect(text).to_string();
            assert!(error.contains(cause), "{text:?} gives: {error}");
        }
    }
}
