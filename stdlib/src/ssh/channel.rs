//! Presents an SSH channel as a process.

use russh::client::Msg;
use russh::{Channel, ChannelMsg, Sig};
use tokio::sync::OwnedSemaphorePermit;

use crate::host::{Process, Report};

/// `place` is held until the channel has closed, since the server counts it until then.
pub(super) fn attach(channel: Channel<Msg>, place: OwnedSemaphorePermit) -> Process {
    let (mut reader, writer) = channel.split();
    let (process, reports) = Process::new(writer.make_writer());
    tokio::spawn(async move {
        // The status may come before the last data, so it is passed on last.
        let mut status = None;
        let forward = async {
            while let Some(message) = reader.wait().await {
                match message {
                    ChannelMsg::Data { data } => drop(reports.send(Report::Stdout(data.into())).await),
                    ChannelMsg::ExtendedData { data, .. } => drop(reports.send(Report::Stderr(data.into())).await),
                    ChannelMsg::ExitStatus { exit_status } => status = Some(exit_status.cast_signed()),
                    ChannelMsg::ExitSignal { signal_name, .. } => status = Some(128 + number(&signal_name)),
                    ChannelMsg::Failure | ChannelMsg::Close => break,
                    _ => {}
                }
            }
        };
        tokio::select! {
            () = forward => {}
            () = reports.closed() => {}
        }
        // A channel that is not read blocks the whole connection; a dropped one does not.
        drop(reader);
        let _ = writer.close().await;
        drop(place);
        if let Some(code) = status {
            let _ = reports.send(Report::Exit(code)).await;
        }
    });
    process
}

fn number(signal: &Sig) -> i32 {
    match signal {
        Sig::HUP => 1,
        Sig::INT => 2,
        Sig::QUIT => 3,
        Sig::ILL => 4,
        Sig::ABRT => 6,
        Sig::FPE => 8,
        Sig::KILL => 9,
        Sig::USR1 => 10,
        Sig::SEGV => 11,
        Sig::PIPE => 13,
        Sig::ALRM => 14,
        Sig::TERM => 15,
        Sig::Custom(_) => 127,
    }
}
