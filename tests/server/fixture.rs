//! Streams with every kind of native state, and a view of them that does not rely on `DEBUG DIGEST`.

use xxhash_rust::xxh3::xxh3_64;

use crate::support::{Client, Command, Reply, Server, wait_until};

/// Enough to fill several blocks.
pub const ENTRIES: i64 = 4000;

/// A server and a connection to it.
pub fn connected(flags: &str) -> (Server, Client) {
    let server = Server::with(flags);
    let client = server.client();
    (server, client)
}

/// Appends readings with the IDs `n-0`.
pub fn add_readings(client: &mut Client, key: &str, numbers: impl Iterator<Item = i64>) {
    client.all_ok(numbers.map(|n| {
        format!("XS.ADD {key} {n} sensor s{} celsius {}.{} note 'reading number {n}'", n % 7, n % 40, n % 10)
    }));
}

/// Appends orders of a few hundred products, documents and wide entries, and waits until they are stored in volumes and pages.
pub fn add_recurring_text(client: &mut Client, key: &str) {
    let scramble = |n: u64| xxh3_64(&n.to_le_bytes());
    let order = |n: u64| {
        let product = scramble(scramble(n) % (200 + n / 10));
        format!("XS.ADD {key} * product item-{product:x} price {} quantity {}", product % 999, n % 3)
    };
    let template =
        |n: u64| (0..40).map(|word| format!("{:x},", scramble(n % 9 * 40 + word))).collect::<String>();
    client.all_ok((0..3000).map(order));
    client.all_ok((0..400).map(|n| format!("XS.ADD {key} * document {}{n}", template(n))));
    let wide = |n: u64| {
        (0..40).map(|field| format!(" f{field} {}", scramble(n + field) % 99_999)).collect::<String>()
    };
    client.all_ok((0..400).map(|n| format!("XS.ADD {key} *{}", wide(n / 100))));
    wait_until("the compressor rests", || client.info("xs").number("xs_compressor_backlog_bytes") == 0);
}

/// Builds a stream of which a part is trimmed, deleted, pending, claimed, released and acknowledged.
pub fn populate(client: &mut Client, key: &str) {
    add_readings(client, key, 1..=ENTRIES);
    let with_odd_bytes = |command: &str| -> Vec<Vec<u8>> {
        let fill = |word: Vec<u8>| match &word[..] {
            b"KEY" => key.into(),
            b"ODD" => b"\0\r\n\xff\xc4\x80".into(),
            _ => word,
        };
        command.arguments().into_iter().map(fill).collect()
    };
    client.all_ok(
        [
            "XS.ADD KEY 5000-7 ODD ODD n 007 n 1.50 n -0 '' ''",
            "XS.ADD KEY IDMP producer first * a 1",
            "XS.ADD KEY IDMPAUTO producer * a 2",
            "XS.GROUP CREATE KEY workers 0",
            "XS.GROUP CREATE KEY idle $",
            "XS.GROUP CREATE KEY ODD 100 ENTRIESREAD 100",
            "XS.GROUP CREATECONSUMER KEY idle nobody",
            "XS.READGROUP GROUP workers a COUNT 1500 STREAMS KEY >",
            "XS.READGROUP GROUP workers b COUNT 700 STREAMS KEY >",
            "XS.READGROUP GROUP workers a COUNT 30 STREAMS KEY 0",
            "XS.READGROUP GROUP ODD ODD COUNT 3 STREAMS KEY >",
            "XS.READGROUP GROUP ODD quick COUNT 5 NOACK STREAMS KEY >",
            "XS.READGROUP GROUP idle empty-handed STREAMS KEY >",
            "XS.READGROUP GROUP workers c COUNT 4 CLAIM 0 STREAMS KEY >",
            "XS.ACK KEY workers 40 41 1600",
            "XS.CLAIM KEY workers b 0 50 51 RETRYCOUNT 9 IDLE 60000",
            "XS.CLAIM KEY workers c 0 3000 FORCE JUSTID",
            "XS.AUTOCLAIM KEY workers c 0 900 COUNT 20",
            "XS.NACK KEY workers FAIL IDS 2 60 61",
            "XS.DEL KEY 70 1700 3999",
            "XS.DELEX KEY DELREF IDS 1 102",
            "XS.ACKDEL KEY workers ACKED IDS 2 80 2000",
            "XS.TRIM KEY MINID 10",
        ]
        .map(with_odd_bytes),
    );
}

/// Fills the keys `full`, `cold` (compressed), `drained`, `empty` and `expiring`, and returns their names.
pub fn populate_all(client: &mut Client) -> [&'static str; 5] {
    populate(client, "cold");
    wait_until_compressed(client);
    populate(client, "full");
    client.all_ok([
        "XS.ADD drained 5 a 1",
        "XS.GROUP CREATE drained workers 0",
        "XS.READGROUP GROUP workers a STREAMS drained >",
        "XS.TRIM drained MAXLEN 0",
        "XS.SETID drained 9-9 ENTRIESADDED 20 MAXDELETEDID 7-7",
        "XS.GROUP CREATE empty workers $ MKSTREAM",
        "XS.GROUP DESTROY empty workers",
        "XS.ADD expiring * a 1",
        "XS.CFGSET expiring IDMP-DURATION 500 IDMP-MAXSIZE 50",
        "EXPIRE expiring 100000",
    ]);
    ["full", "cold", "drained", "empty", "expiring"]
}

/// Waits until the module holds its entries in under half of their raw size.
pub fn wait_until_compressed(client: &mut Client) {
    wait_until("the entries are compressed", || {
        let info = client.info("xs");
        info.number("xs_stored_bytes") * 2 < info.number("xs_raw_bytes")
    });
}

/// All that a client can learn about a stream, but for how it is stored.
pub fn observe(client: &mut Client, key: &str) -> Vec<(Reply, Reply)> {
    let full = client.ok(format!("XS.INFO STREAM {key} FULL COUNT 0"));
    let logical = full.pairs().into_iter().filter(|(name, _)| !name.text().starts_with("radix-tree"));
    let mut view: Vec<_> = logical.map(|(name, value)| (name.clone(), value.clone())).collect();
    view.push((Reply::Bulk("expiry".into()), client.ok(["PEXPIRETIME", key])));
    view
}

/// What some keys held at one moment.
pub struct Snapshot {
    digest: String,
    views: Vec<(&'static str, Vec<(Reply, Reply)>)>,
}

impl Snapshot {
    pub fn take(client: &mut Client, keys: &[&'static str]) -> Snapshot {
        Snapshot {
            digest: client.digest(),
            views: keys.iter().map(|&key| (key, observe(client, key))).collect(),
        }
    }

    #[track_caller]
    pub fn assert_held_by(&self, server: &Server) {
        let mut client = server.client();
        for (key, view) in &self.views {
            assert_same_view(&observe(&mut client, key), view);
        }
        assert_eq!(client.digest(), self.digest);
        assert_eq!(client.info("xs").number("xs_apply_failures"), 0);
    }
}

/// Reports only the surroundings of the first difference, since a view runs to thousands of entries.
#[track_caller]
pub fn assert_same_view(actual: &[(Reply, Reply)], expected: &[(Reply, Reply)]) {
    let (actual, expected) = (format!("{actual:?}"), format!("{expected:?}"));
    let shared = actual.chars().zip(expected.chars()).take_while(|(a, b)| a == b).count();
    let excerpt = |text: &str| text.chars().skip(shared.saturating_sub(200)).take(400).collect::<String>();
    assert_eq!(excerpt(&actual), excerpt(&expected));
}
