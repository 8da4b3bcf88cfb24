//! A private lab as students may have it: enough to give hints and to grade, and no answers.

use anyhow::Result;
use toml::{Table, Value};

use super::project::Lab;
use running::data_file::Tree;

/// The lab's folder, with one variant filled in.
pub fn without_answers(lab: &Lab, starter: &Tree) -> Result<Tree> {
    let mut files = Tree::new();
    // Its own files are as the starter has them, so the changes that made them so are not needed.
    for (path, text) in starter {
        if lab.files.contains_key(&format!("files/{path}")) {
            files.insert(format!("files/{path}"), text.clone());
        }
    }
    let is_needed = |table: &Value| {
        let file = table.get("file").and_then(Value::as_str).unwrap_or_default();
        let is_hidden = table.get("hidden").and_then(Value::as_bool).unwrap_or(false);
        !is_hidden && !files.contains_key(&format!("files/{file}"))
    };
    // Parsing drops the comments too.
    let mut definition: Table = lab.files["lab.toml"].parse()?;
    definition.retain(|key, _| !["solution", "right", "wrong", "harmless"].contains(&key));
    for (_, value) in &mut definition {
        value.as_array_mut().into_iter().for_each(|tables| tables.retain(is_needed));
    }
    let is_hidden = |name: &Value| {
        lab.definition
            .check
            .iter()
            .any(|check| check.hidden == Some(true) && name.as_str() == Some(&check.name))
    };
    for check in
        definition["check"].as_array_mut().into_iter().flatten().filter_map(Value::as_table_mut)
    {
        check.retain(|key, value| key != "needs" || !is_hidden(value));
    }

    for path in lab.definition.starter.iter().filter_map(|edit| edit.from.as_ref()) {
        files.extend(lab.files.get(path).map(|text| (path.clone(), text.clone())));
    }
    for check in lab.definition.check.iter().filter(|check| check.hidden != Some(true)) {
        let other = check.if_changed.as_ref().map(|(_, run)| run);
        for run in [&check.run].into_iter().chain(other) {
            files.extend(files_of_program(lab, run.split_whitespace().next().unwrap_or_default()));
        }
    }
    let variant = Table::from_iter([("id".into(), lab.variant.id.as_str().into())]);
    files.insert("variants.toml".into(), format!("[[variant]]\n{variant}"));
    files.insert("lab.toml".into(), definition.to_string());
    files.extend(lab.files.get("handout.md").map(|text| ("handout.md".into(), text.clone())));
    Ok(files)
}

/// A check's program, if it lies beside lab.toml, and the files there that it names.
pub fn files_of_program(lab: &Lab, name: &str) -> Tree {
    let mut beside = lab.files.clone();
    beside.retain(|path, _| {
        !path.starts_with("files/") && !path.ends_with(".toml") && path != "key.md"
    });
    for path in lab.definition.answers().filter_map(|edit| edit.from.as_ref()) {
        beside.remove(path);
    }
    let mut wanted = Tree::from_iter(beside.remove_entry(name));
    loop {
        let is_named = |path: &&String| {
            let name = path.rsplit('/').next().unwrap_or(path);
            let module = format!("mod {};", name.trim_end_matches(".rs"));
            wanted
                .values()
                .any(|text| text.contains(&format!("{name}\"")) || text.contains(&module))
        };
        let Some(path) = beside.keys().find(is_named).cloned() else { return wanted };
        wanted.extend(beside.remove_entry(&path));
    }
}
