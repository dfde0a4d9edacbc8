//! What is under way: as a live picture for a terminal, and as an occasional line for a log.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use console::{measure_text_width, truncate_str};
use hl_engine::event::{Event, Outcome, Tally, Task, TaskKind};

use super::digest::is_change;
use super::line::{Stream, Tone};
use super::screen::Size;
use super::text::{elapsed, one_line, task_name};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// A task that ends sooner would only flicker.
const SETTLING: Duration = Duration::from_millis(150);
/// When a log first hears of a task. The gaps then triple, up to the longest.
const FIRST_REPORT: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const MOST_REPORTS: usize = 5;

pub struct Board {
    started: Instant,
    /// By id, which is the order of starting.
    running: BTreeMap<u64, Running>,
    pub tally: Tally,
    last_report: Option<Instant>,
}

struct Running {
    task: Task,
    since: Instant,
    doing: String,
    /// What it last printed, which a log has no need of.
    printed: String,
    report_at: Duration,
}

impl Board {
    pub fn new(started: Instant) -> Self {
        Self { started, running: BTreeMap::new(), tally: Tally::default(), last_report: None }
    }

    pub fn take(&mut self, event: &Event, now: Instant) {
        match event {
            Event::Started(task) => {
                let (doing, printed) = Default::default();
                let running = Running { task: task.clone(), since: now, doing, printed, report_at: FIRST_REPORT };
                self.running.insert(task.id, running);
            }
            Event::Progress { task, text } if let Some(running) = self.running.get_mut(&task.id) => {
                (running.doing, running.printed) = (one_line(text), String::new());
            }
            // A command itself says less than the task's title.
            Event::Log { text, .. } if text.starts_with("$ ") || text.trim().is_empty() => {}
            Event::Log { task, text } if let Some(running) = self.running.get_mut(&task.id) => {
                running.printed = one_line(text);
            }
            Event::Finished { task, outcome, .. } => {
                self.running.remove(&task.id);
                self.tally.changed += usize::from(is_change(task.kind, *outcome));
                self.tally.unchanged += usize::from(*outcome == Outcome::Unchanged);
                self.tally.actions += usize::from(task.kind == TaskKind::Action && *outcome == Outcome::Done);
            }
            _ => {}
        }
    }

    /// Each task under its step, and a line of totals. It leaves room on the screen for what has finished.
    pub fn picture(&self, size: Size, now: Instant) -> Vec<String> {
        let mut children: HashMap<Option<u64>, Vec<&Running>> = HashMap::new();
        for running in self.running.values().rev().filter(|running| now - running.since >= SETTLING) {
            children.entry(running.task.parent.filter(|id| self.running.contains_key(id))).or_default().push(running);
        }
        let mut below = |parent, depth| children.remove(&parent).into_iter().flatten().map(move |it| (it, depth));
        let (mut rows, mut pending) = (Vec::new(), Vec::from_iter(below(None, 0)));
        while let Some((running, depth)) = pending.pop() {
            pending.extend(below(Some(running.task.id), depth + 1));
            rows.push((running, depth));
        }

        let spinner = SPINNER[((now - self.started).as_millis() / 100) as usize % SPINNER.len()];
        // The last column is left free, as some terminals wrap on reaching it.
        let (room, width) = (size.rows * 2 / 3, size.columns.saturating_sub(1));
        let more = rows.len().checked_sub(room).filter(|more| *more > 0).map(|more| format!("and {more} more; "));
        let time = elapsed((now - self.started).as_secs_f64());
        let totals = format!(
            "{}{} changed, {} unchanged ({time})",
            more.unwrap_or_default(),
            self.tally.changed,
            self.tally.unchanged
        );
        let totals = Stream::Err.paint(Tone::Faint, &truncate_str(&totals, width, ""));
        rows.iter()
            .take(room)
            .map(|(running, depth)| running.row(spinner, *depth, width, now))
            .chain([totals])
            .collect()
    }

    /// A line for each task that has been silent for long, unless one within it speaks for it.
    pub fn overdue(&mut self, now: Instant) -> Vec<String> {
        if self.last_report.is_some_and(|last| now - last < FIRST_REPORT) {
            return Vec::new();
        }
        let long = self.running.values().filter(|running| now - running.since >= FIRST_REPORT);
        let spoken_for: Vec<u64> = long.filter_map(|running| running.task.parent).collect();
        let is_due = |it: &&mut Running| {
            it.task.kind != TaskKind::Step && now - it.since >= it.report_at && !spoken_for.contains(&it.task.id)
        };
        let mut lines: Vec<String> = self.running.values_mut().filter(is_due).map(|it| it.report(now)).collect();
        if lines.len() > MOST_REPORTS + 1 {
            let more = lines.split_off(MOST_REPORTS).len();
            lines.push(format!("waiting   for {more} more"));
        }
        if !lines.is_empty() {
            self.last_report = Some(now);
        }
        lines
    }
}

impl Running {
    fn row(&self, spinner: char, depth: usize, width: usize, now: Instant) -> String {
        let lead = format!("{}{spinner} ", "  ".repeat(depth.min(8)));
        let time = format!(" {}", elapsed((now - self.since).as_secs_f64()));
        let Some(room) = width.checked_sub(measure_text_width(&lead) + time.len()).filter(|room| *room >= 8) else {
            return spinner.to_string();
        };
        // What it is waiting for matters more than the end of a long title.
        let status = if self.printed.is_empty() { &self.doing } else { &self.printed };
        let status = if status.is_empty() { String::new() } else { format!("  {status}") };
        let name = task_name(&self.task);
        let name = truncate_str(&name, room.saturating_sub(measure_text_width(&status)).max(room * 2 / 5), "…");
        let status = truncate_str(&status, room - measure_text_width(&name), "…");
        let gap = " ".repeat(room.saturating_sub(measure_text_width(&name) + measure_text_width(&status)));
        let name =
            if self.task.kind == TaskKind::Step { Stream::Err.paint(Tone::Strong, &name) } else { name.to_string() };
        format!("{lead}{name}{}", Stream::Err.paint(Tone::Faint, &format!("{status}{gap}{time}")))
    }

    fn report(&mut self, now: Instant) -> String {
        let age = now - self.since;
        self.report_at = age + (age * 3).min(LONGEST_SILENCE);
        let doing = if self.doing.is_empty() { String::new() } else { format!(": {}", self.doing) };
        format!("waiting   {}{doing} ({})", task_name(&self.task), elapsed(age.as_secs_f64()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A step with `hosts` waits in it.
    fn board(start: Instant, hosts: u64, title: &str) -> Board {
        let mut board = Board::new(start);
        let mut take = |event| board.take(&serde_json::from_value(event).unwrap(), start);
        take(json!({ "event": "started", "id": 0, "kind": "step", "title": "Machines" }));
        for id in 1..=hosts {
            for event in ["started", "progress"] {
                let (target, text) = (format!("node-{id}"), "waiting for SSH: refused");
                take(json!({
                    "event": event, "id": id, "parent": 0, "kind": "query", "target": target, "title": title, "text": text,
                }));
            }
        }
        board
    }

    #[test]
    fn the_picture_shows_each_wait_under_its_step() {
        let start = Instant::now();
        let picture = board(start, 1, "boot").picture(Size { columns: 50, rows: 24 }, start + Duration::from_secs(12));
        let plain: Vec<_> = picture.iter().map(|row| console::strip_ansi_codes(row)).collect();
        let expected = [
            "⠋ Machines                                    12s",
            "  ⠋ node-1: boot  waiting for SSH: refused    12s",
            "0 changed, 0 unchanged (12s)",
        ];
        assert_eq!(plain, expected);
    }

    #[test]
    fn the_picture_fits_any_terminal() {
        let start = Instant::now();
        let board = board(start, 30, &"長い題\t".repeat(40));
        for (columns, rows) in (2..=200).zip((1..50).cycle()) {
            let picture = board.picture(Size { columns, rows }, start + Duration::from_secs(70));
            assert!(picture.len() <= rows, "{rows} rows");
            assert!(picture.iter().all(|row| measure_text_width(row) < columns), "{columns}: {picture:#?}");
        }
    }

    #[test]
    fn a_log_hears_of_long_waits_without_a_flood() {
        let start = Instant::now();
        let mut board = board(start, 30, "boot");
        let lines: Vec<String> = (0..600).flat_map(|at| board.overdue(start + Duration::from_secs(at))).collect();
        assert_eq!(lines[0], "waiting   node-1: boot: waiting for SSH: refused (5.0s)");
        assert_eq!(lines[MOST_REPORTS], "waiting   for 25 more");
        assert_eq!(lines.len(), 11 * (MOST_REPORTS + 1));
    }
}
