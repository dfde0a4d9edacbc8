//! `--help` after a playbook's name.

use clap::Parser as _;
use hl_engine::{Input, Synopsis};
use serde_json::{Map, Value, json};

use crate::arguments::{Arguments, Command, Plan, Run};
use crate::exit::Exit;
use crate::render::page::Page;
use crate::render::{Console, Mode, bare};
use crate::supervisor::supervise;

/// `None` unless the command line asks for help and names a playbook.
pub fn of_playbook(request: &clap::Error) -> Option<Exit> {
    if request.kind() != clap::error::ErrorKind::DisplayHelp {
        return None;
    }
    let rest = std::env::args_os().filter(|word| word != "--help" && word != "-h");
    let Arguments { command, common } = Arguments::try_parse_from(rest).ok()?;
    let (Command::Run(Run { script, .. }) | Command::Plan(Plan { script, .. }) | Command::Check(script)) = command
    else {
        return None;
    };
    let (console, general) = (Console::start(&common, Mode::Answer), request.to_string());
    let printer = console.clone();
    let show = move |synopsis: Synopsis| {
        let json = json!({ "event": "playbook", "about": synopsis.about, "inputs": synopsis.inputs });
        printer.answer(&json, &page(&general, &synopsis));
    };
    let result = super::run::settings(&common).and_then(|settings| {
        supervise(&common, &console, settings, move |runner| runner.describe(&script.playbook, show))
    });
    let exit = console.conclude(result);
    console.finish();
    Some(exit)
}

/// The playbook's part comes last, where a terminal leaves it in view.
fn page(general: &str, synopsis: &Synopsis) -> String {
    let (mut parameters, mut secrets) = (Vec::new(), Vec::new());
    for input in &synopsis.inputs {
        match input {
            Input::Parameter { name, fallback, help, options } => {
                parameters.push((name, format!("{help} [{}]", terms(fallback, options).join("; "))));
            }
            Input::Secret { name, variable } => secrets.push((name, variable)),
        }
    }
    let mut page = Page::new();
    page.verbatim(general);
    page.verbatim(&synopsis.about);
    if parameters.is_empty() {
        page.paragraph("The playbook has no parameters.");
    }
    page.table("Parameters, for --var NAME=VALUE or a --vars file", parameters);
    page.table("Secrets that it may ask for", secrets);
    page.text()
}

fn terms(fallback: &Value, options: &Map<String, Value>) -> Vec<String> {
    let is_set = |option: &str| options.get(option) == Some(&Value::Bool(true));
    let mut terms = vec![match fallback {
        Value::Null => (if is_set("optional") { "optional" } else { "required" }).to_owned(),
        blank if blank == "" => "default: \"\"".to_owned(),
        fallback => format!("default: {}", bare(fallback)),
    }];
    terms.extend(options.get("type").map(bare));
    let choices = options.get("choices").and_then(Value::as_array);
    terms.extend(choices.map(|all| format!("one of {}", Vec::from_iter(all.iter().map(bare)).join(", "))));
    for (option, words) in [("min", "at least"), ("max", "at most")] {
        terms.extend(options.get(option).map(|bound| format!("{words} {}", bare(bound))));
    }
    terms.extend(is_set("remember").then(|| "remembered".to_owned()));
    terms
}
