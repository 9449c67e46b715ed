//! A leased work queue on JetStream: one stream in files with work-queue retention, and one durable pull consumer.

use std::time::Duration;

use serde_json::json;

use super::connection::{Connection, INBOX};
use crate::pipe::WINDOW_COMMANDS;
use crate::support::wait_until;

pub struct Queue {
    connection: Connection,
    published: usize,
}

impl Queue {
    pub fn create(port: u16, lease: Duration, most_deliveries: u32) -> Queue {
        let mut connection = Connection::open(port);
        let stream =
            json!({"name": "jobs", "subjects": ["jobs"], "storage": "file", "retention": "workqueue"});
        connection.ask("STREAM.CREATE.jobs", &stream.to_string());
        let consumer = json!({"stream_name": "jobs", "config": {
            "durable_name": "workers", "ack_policy": "explicit", "ack_wait": lease.as_nanos() as u64,
            "max_deliver": most_deliveries, "max_ack_pending": -1,
        }});
        connection.ask("CONSUMER.DURABLE.CREATE.jobs.workers", &consumer.to_string());
        Queue { connection, published: 0 }
    }

    /// With two windows in flight, as on our side. Each message must be acknowledged under the next number.
    pub fn publish(&mut self, payloads: &[Vec<u8>]) {
        let mut in_flight = 0;
        for window in payloads.chunks(WINDOW_COMMANDS).chain([&[][..]]) {
            window.iter().for_each(|payload| self.connection.publish("jobs", INBOX, payload));
            self.connection.flush();
            for _ in 0..std::mem::replace(&mut in_flight, window.len()) {
                self.published += 1;
                assert_eq!(
                    self.connection.receive_answer()["seq"],
                    self.published,
                    "a message was not stored"
                );
            }
        }
    }

    /// Pipelines pulls of `count` that must bring just these messages, and then acknowledges each.
    pub fn consume(&mut self, payloads: &[Vec<u8>], count: usize) {
        for pull in payloads.chunks(count) {
            let request = json!({"batch": pull.len()}).to_string();
            self.connection.publish("$JS.API.CONSUMER.MSG.NEXT.jobs.workers", INBOX, request.as_bytes());
        }
        self.connection.flush();
        for payload in payloads {
            let message = self.connection.receive();
            assert!(message.payload == *payload, "JetStream delivered {}", message.payload.escape_ascii());
            self.connection.publish(&message.reply_to, "", b"");
        }
        self.connection.flush();
    }

    /// Acknowledgements get no reply, so this is what shows that they all took effect.
    pub fn wait_until_drained(&mut self) {
        wait_until("JetStream has dropped every message", || {
            self.connection.ask("STREAM.INFO.jobs", "")["state"]["messages"] == 0
        });
        let consumer = self.connection.ask("CONSUMER.INFO.jobs.workers", "");
        assert!(
            consumer["delivered"]["consumer_seq"] == self.published
                && consumer["ack_floor"]["stream_seq"] == self.published
                && consumer["num_ack_pending"] == 0,
            "not every message was delivered once and acknowledged: {consumer}"
        );
    }
}
