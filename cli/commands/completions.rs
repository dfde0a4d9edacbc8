//! `completions`.

use clap::CommandFactory as _;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;
use serde_json::json;

use crate::arguments::Arguments;
use crate::exit::Exit;
use crate::places;
use crate::render::Console;

pub fn completions(console: &Console, shell: Shell) -> Exit {
    // Clap takes only names that last as long as the program.
    let playbooks: Vec<&'static str> = places::bundle().playbooks().map(|name| &*name.to_owned().leak()).collect();
    let topics: Vec<&'static str> = hl_stdlib::library().topics().into_iter().map(|it| &*it.name.leak()).collect();
    let mut command = Arguments::command()
        .mut_subcommand("new", |new| new.mut_arg("from", |it| it.value_parser(PossibleValuesParser::new(playbooks))))
        .mut_subcommand("doc", |doc| doc.mut_arg("name", |it| it.value_parser(PossibleValuesParser::new(topics))));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "hl", &mut script);
    let script = String::from_utf8_lossy(&script);
    console.answer_exactly(&json!({ "event": "completions", "script": script }), script.trim_end());
    Exit::Done
}
