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
        let forward = async {
            while let Some(message) = reader.wait().await {
                let report = match message {
                    ChannelMsg::Data { data } => Report::Stdout(data.into()),
                    ChannelMsg::ExtendedData { data, .. } => Report::Stderr(data.into()),
                    ChannelMsg::ExitStatus { exit_status } => Report::Exit(exit_status.cast_signed()),
                    ChannelMsg::ExitSignal { signal_name, .. } => Report::Exit(128 + number(&signal_name)),
                    ChannelMsg::Failure | ChannelMsg::Close => break,
                    _ => continue,
                };
                let _ = reports.send(report).await;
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
