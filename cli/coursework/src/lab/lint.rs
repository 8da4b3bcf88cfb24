//! A project's code compiles only inside a student's folder, so that is where the linter has to see it.

use std::{path::Path, process::Command};

use super::catalogue::Catalogue;
use super::compiler::succeed;
use running::data_file;

/// The starter has things that a solution need not use, calls' numbers are named as Linux's are, and a
/// lock's `new` is for a static.
const FLAGS: [&str; 4] =
    ["-Dwarnings", "-Aunused", "-Anon_upper_case_globals", "-Aclippy::new_without_default"];

#[test]
#[ignore = ".ci/lint runs it"]
fn clippy_passes_each_solution_of_each_project() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/lint-projects");
    let labs = Catalogue::load(None).unwrap().all().unwrap();
    for lab in labs
        .iter()
        .filter(|lab| !lab.definition.milestone.is_empty() && !lab.definition.is_own_kernel())
    {
        let others = lab.definition.right.iter().map(|right| lab.right_solution(right));
        let mut tree = lab.starter().unwrap();
        for solution in others.chain([lab.solution()]) {
            tree.extend(lab.editable(&solution.unwrap()));
            let paths_in =
                |name: &str| data_file::paths_below(&folder.join(name)).unwrap_or_default();
            for path in ["kernel/src", "user/src"].into_iter().flat_map(paths_in) {
                let name = path.strip_prefix(&folder).unwrap().to_str().unwrap();
                if !tree.contains_key(name) {
                    std::fs::remove_file(path).unwrap();
                }
            }
            data_file::write_tree(&folder, &tree).unwrap();
            let mut cargo = Command::new("cargo");
            cargo.args(["clippy", "--target=x86_64-unknown-none", "--target-dir=target"]);
            cargo.args(["-p", "ringside-kernel", "-p", "ringside-user", "--"]).args(FLAGS);
            succeed(cargo.current_dir(&folder)).expect(&lab.name);
        }

        let program = lab.definition.check.last().unwrap().run.as_str();
        let mut clippy = Command::new("clippy-driver");
        clippy.args([program, "--edition=2024", "--target=x86_64-unknown-linux-musl"]);
        clippy.args(["--emit=metadata=target/program", "-Dwarnings"]);
        succeed(clippy.current_dir(&folder)).expect(&lab.name);
    }
}

#[test]
#[ignore = ".ci/lint runs it"]
fn clippy_passes_the_small_kernel_after_each_chapter() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/lint-chapters");
    let lab = Catalogue::load(None).unwrap().find("ring3", "").unwrap();
    for done in 0..=lab.definition.milestone.len() {
        _ = std::fs::remove_dir_all(folder.join("src"));
        data_file::write_tree(&folder, &lab.after_chapters(done).unwrap()).unwrap();
        let mut cargo = Command::new("cargo");
        cargo.args([
            "clippy",
            "--target-dir=target",
            "--",
            "-Dwarnings",
            "-Dclippy::undocumented_unsafe_blocks",
        ]);
        // Chapters 6 to 8 trust a program's pointer, on purpose.
        cargo.args((6..=8).contains(&done).then_some("-Aclippy::undocumented_unsafe_blocks"));
        succeed(cargo.current_dir(&folder))
            .unwrap_or_else(|error| panic!("chapter {done}: {error}"));
    }
}
