//! Lays out an error: what failed, where in the playbook, what the other side said, and what to try.

use hl_engine::event::{Frame, Report};

use super::text::harmless;

pub fn lines(report: &Report) -> Vec<String> {
    let target = report.target.as_ref().map(|target| format!("{target}: ")).unwrap_or_default();
    let mut lines = vec![harmless(&format!("error: {target}{}", report.message))];
    for Frame { file, line, column, text } in &report.trace {
        lines.push(format!("  --> {file}:{line}:{column}"));
        lines.push(format!("   | {}", harmless(text)));
        lines.push(format!("   | {:>column$}", "^"));
    }
    for detail in &report.details {
        lines.push(format!("  {}:", detail.label));
        lines.extend(harmless(&detail.text).lines().map(|line| format!("    {line}")));
    }
    lines.extend(report.hint.as_ref().map(|hint| format!("  hint: {}", harmless(hint))));
    lines
}
