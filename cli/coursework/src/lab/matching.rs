//! Finds the student whom a submission's path names, by name or by id.
//!
//! Canvas calls a file `leeann_10234_567_submission.json`, where 10234 is the student's id and 567
//! is the file's. Moodle calls a folder `Ann Lee_12345_assignsubmission_file_`.

use std::collections::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::roster::Student;

/// A shorter id could be in a path by chance, as in `lab-2`, so it counts only beside the name.
const SHORTEST_ID_ALONE: usize = 3;

/// Students are identified by their positions in the roster.
pub struct Matcher<'a> {
    students: &'a [Student],
    /// For each way to write a name or an id, as a list of words: the students that it stands for.
    spellings: HashMap<Vec<String>, Vec<(usize, Evidence)>>,
    most_words: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Name,
    Id,
    ShortId,
}

/// The words `start..end` of a path are a student's name or id.
#[derive(Clone, Copy)]
struct Mention {
    student: usize,
    evidence: Evidence,
    start: usize,
    end: usize,
}

pub struct Match {
    /// None if the path names nobody, or if nothing decides between students of the same name.
    pub owner: Option<usize>,
    /// Everyone whom the path may mean, the most likely first.
    pub candidates: Vec<usize>,
}

impl<'a> Matcher<'a> {
    pub fn new(students: &'a [Student]) -> Matcher<'a> {
        let mut spellings: HashMap<Vec<String>, Vec<(usize, Evidence)>> = HashMap::new();
        for (index, student) in students.iter().enumerate() {
            for spelling in student.names.iter().flat_map(|name| spellings_of(name)) {
                spellings.entry(spelling).or_default().push((index, Evidence::Name));
            }
            for id in &student.ids {
                let is_short = id.len() < SHORTEST_ID_ALONE;
                let evidence = if is_short { Evidence::ShortId } else { Evidence::Id };
                spellings.entry(words(id)).or_default().push((index, evidence));
            }
        }
        let most_words = spellings.keys().map(Vec::len).max().unwrap_or(0);
        Matcher { students, spellings, most_words }
    }

    /// `seed` is the seed of the work, if the file could be read.
    pub fn find(&self, path: &str, seed: Option<&str>) -> Match {
        let mentions = self.mentions_by_a_site(path).unwrap_or_else(|| self.mentions(path));
        let is_named = |student: usize| {
            mentions.iter().any(|one| one.student == student && one.evidence == Evidence::Name)
        };
        let has_id = |student: usize| {
            mentions.iter().any(|one| one.student == student && one.evidence != Evidence::Name)
        };
        // A name together with its own id leaves no doubt about who is meant by that name.
        let certain =
            mentions.iter().find(|one| one.evidence == Evidence::Name && has_id(one.student));

        let mut candidates: Vec<Mention> = Vec::new();
        for mention in &mentions {
            let is_candidate = match (mention.evidence, certain) {
                (Evidence::Name, Some(certain)) => {
                    mention.start != certain.start || has_id(mention.student)
                }
                (Evidence::Name, None) | (Evidence::Id, None) => true,
                // Such as Canvas's number for the file, which may equal somebody's id by chance.
                (Evidence::Id, Some(_)) | (Evidence::ShortId, _) => false,
            };
            if is_candidate && candidates.iter().all(|other| other.student != mention.student) {
                candidates.push(*mention);
            }
        }

        // The lowest rank wins, and false is lower than true. Course sites put the owner first.
        let exact_path: String = path.nfc().collect();
        let rank = |mention: &Mention| {
            let student = mention.student;
            let has_seed = seed.is_some_and(|seed| self.students[student].has_seed(seed));
            // Wei Li and Li Wei are two people, as are José and Jose.
            let is_exact =
                self.students[student].names.iter().any(|name| exact_path.contains(name));
            (!(is_named(student) && has_id(student)), !has_seed, mention.start, !is_exact)
        };
        candidates.sort_by_key(rank);
        let is_tie = candidates.len() > 1 && rank(&candidates[0]) == rank(&candidates[1]);
        let candidates: Vec<usize> = candidates.iter().map(|mention| mention.student).collect();
        Match { owner: if is_tie { None } else { candidates.first().copied() }, candidates }
    }

    /// In a name that Canvas or Moodle made, the site's own fields say whose work it is. The other numbers
    /// are not students' ids, and a part of the name is not the name. None for any other path.
    fn mentions_by_a_site(&self, path: &str) -> Option<Vec<Mention>> {
        let SiteName { name, number, number_is_id, rest } = SiteName::find(path)?;
        let (length, mut mentions) =
            (words(name).len(), self.mentions(&format!("{name} {number}")));
        mentions.retain(|one| [(0, length), (length, length + 1)].contains(&(one.start, one.end)));
        for mention in mentions.iter_mut().filter(|one| one.start == length && !number_is_id) {
            mention.evidence = Evidence::ShortId;
        }
        if mentions.iter().all(|one| one.evidence == Evidence::ShortId) {
            // The roster may have other names than the site has, which students then put in their files' names.
            mentions = self.mentions(rest);
            mentions.retain(|one| one.evidence == Evidence::Name);
        }
        Some(mentions)
    }

    /// In the order of the path.
    fn mentions(&self, path: &str) -> Vec<Mention> {
        let words = words(path);
        let mut all: Vec<Mention> = Vec::new();
        for start in 0..words.len() {
            for end in start + 1..=words.len().min(start + self.most_words) {
                let Some(meanings) = self.spellings.get(&words[start..end]) else { continue };
                for &(student, evidence) in meanings {
                    all.push(Mention { student, evidence, start, end });
                }
            }
        }
        all.iter().filter(|one| !all.iter().any(|other| other.hides(one))).copied().collect()
    }
}

struct SiteName<'a> {
    name: &'a str,
    number: &'a str,
    /// Moodle's number is the student's only within one assignment.
    number_is_id: bool,
    /// What the student called the file.
    rest: &'a str,
}

impl SiteName<'_> {
    fn find(path: &str) -> Option<SiteName<'_>> {
        if let Some((start, rest)) = path.split_once("_assignsubmission_") {
            let (name, number) = start.rsplit('/').next()?.rsplit_once('_')?;
            return Some(SiteName { name, number, number_is_id: false, rest });
        }
        let is_number = |field: &str| field.parse::<u64>().is_ok();
        path.split('/').find_map(|part| {
            let (name, fields) = part.split_once('_')?;
            let (number, fields) = fields.trim_start_matches("LATE_").split_once('_')?;
            let (file_number, _) = fields.split_once('_')?;
            let rest = &path[path.find(fields)? + file_number.len()..];
            (is_number(number) && is_number(file_number)).then_some(SiteName {
                name,
                number,
                number_is_id: true,
                rest,
            })
        })
    }
}

impl Mention {
    /// "Ann Lee" does not also mention a student called Ann, nor one whose login is `ann.lee`.
    fn hides(&self, other: &Mention) -> bool {
        if (self.start, self.end) == (other.start, other.end) {
            return self.evidence == Evidence::Name && other.evidence != Evidence::Name;
        }
        self.start <= other.start && other.end <= self.end
    }
}

/// The ways in which a file's name may have this name, each as a list of words.
fn spellings_of(name: &str) -> Vec<Vec<String>> {
    let mut spellings: Vec<Vec<String>> = Vec::new();
    // A course site may remove the apostrophe from O'Neil.
    for mut parts in [words(name), words(&name.replace(['\'', '’'], ""))] {
        // The family name may come first or last, and either name may have several words.
        let mut orders: Vec<Vec<String>> = vec![parts.iter().rev().cloned().collect()];
        for _ in 0..parts.len() {
            orders.push(parts.clone());
            parts.rotate_left(1);
        }
        for order in orders {
            spellings.push(vec![order.concat()]);
            spellings.push(order);
        }
    }
    spellings.sort();
    spellings.dedup();
    spellings
}

/// The words of a text, in lower case and without accents.
pub fn words(text: &str) -> Vec<String> {
    let mut plain = String::new();
    // macOS stores a letter and its accent as two characters, which `nfc` joins.
    for letter in text.to_lowercase().nfc() {
        match letter {
            // Only Latin letters are changed, since many different Chinese names sound the same.
            'À'..='ɏ' | 'Ḁ'..='ỿ' => plain += deunicode::deunicode_char(letter).unwrap_or(""),
            // An accent that could not be joined to its letter.
            '\u{300}'..='\u{36f}' => {}
            _ => plain.push(letter),
        }
    }
    let pieces = plain.split(|letter: char| !letter.is_alphanumeric());
    pieces.filter(|word| !word.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::roster::Roster;

    const CLASS: &str = "Student;ID;Email address
Lee, Ann;10234;ann.lee@example.edu
Lee, Ann;10235;al2@example.edu
Ann;567;
García Núñez, José Luis;10237;jgarcia@example.edu
O'Neil, Søren;2;
王伟;10239;
";

    fn find(path: &str, seed: &str) -> (Option<usize>, Vec<usize>) {
        let roster = Roster::parse(CLASS).unwrap();
        let found = Matcher::new(&roster.students).find(path, Some(seed));
        (found.owner, found.candidates)
    }

    #[test]
    fn paths_as_course_sites_and_students_write_them() {
        for (path, student) in [
            ("leeann_10234_567_submission.json", 0),
            ("leeann_LATE_10235_10234999_submission-2.json", 1),
            ("Ann Lee_10235_assignsubmission_file_/submission.json", 1),
            ("ann.lee@example.edu/submission.json", 0),
            ("al2.json", 1),
            ("ann.json", 2),
            ("garcianunezjoseluis_1_99_submission.json", 3),
            ("garcíanúñezjoséluis.zip/submission.json", 3),
            ("Jose\u{301} Luis García Núñez_88_assignsubmission_file_/lab-2.json", 3),
            ("newname_10237_99_submission.json", 3),
            ("Soren ONeil_77_assignsubmission_file_/submission.json", 4),
            ("王伟.json", 5),
        ] {
            assert_eq!(find(path, ""), (Some(student), vec![student]), "{path}");
        }
    }

    #[test]
    fn a_part_of_a_word_or_a_short_number_names_nobody() {
        for path in ["joanna.json", "102345.json", "lab-2/submission.json", "王薇.json"] {
            assert_eq!(find(path, "10234"), (None, vec![]), "{path}");
        }
    }

    #[test]
    fn a_stranger_on_a_course_site_is_not_taken_for_a_student() {
        for path in [
            "Ann Jones_7_assignsubmission_file_/submission.json",
            "Bob Dropped_10237_assignsubmission_file_/submission.json",
            "droppedbob_999_10234_submission.json",
        ] {
            assert_eq!(find(path, ""), (None, vec![]), "{path}");
        }
        assert_eq!(
            find("王伟_11_assignsubmission_file_/with Ann Lee 10234.json", ""),
            (Some(5), vec![5])
        );
        let roster = Roster::parse("student\nWei Li\nLi Wei\n").unwrap();
        assert_eq!(Matcher::new(&roster.students).find("Li Wei.json", None).owner, Some(1));
    }

    #[test]
    fn only_an_id_or_a_seed_decides_between_equal_names() {
        assert_eq!(find("Ann Lee.json", "Lee, Ann"), (None, vec![0, 1]));
        assert_eq!(find("Ann Lee.json", "al2"), (Some(1), vec![1, 0]));
        assert_eq!(find("leeann_10234_9_a.json", "al2"), (Some(0), vec![0]));
    }

    #[test]
    fn a_second_name_in_the_path_is_a_candidate_too() {
        assert_eq!(find("ann lee 10234, with ann.json", "Ann"), (Some(0), vec![0, 2]));
        assert_eq!(find("王伟 and ann.json", ""), (Some(5), vec![5, 2]));
        assert_eq!(find("王伟 and ann.json", "Ann"), (Some(2), vec![2, 5]));
    }
}
