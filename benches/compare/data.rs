//! Seeded generators of entries. Identifiers, amounts and timings are as random as real ones.

use std::time::{Duration, UNIX_EPOCH};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

/// Names and values.
pub type Entry = [(Vec<u8>, Vec<u8>)];
pub type Fields = Vec<(Vec<u8>, Vec<u8>)>;

pub fn words(entry: &Entry) -> Vec<&[u8]> {
    entry.iter().flat_map(|(name, value)| [&name[..], value]).collect()
}

pub fn bytes_sent(entry: &Entry) -> usize {
    entry.iter().map(|(name, value)| name.len() + value.len()).sum()
}

pub fn seeded() -> SmallRng {
    SmallRng::seed_from_u64(1)
}

#[derive(Clone, Copy, Debug)]
pub enum Data {
    /// Three small fields. `sensor` takes 100 values, `s0` to `s99`.
    Small,
    Sensor,
    Metrics,
    Logs,
    Orders,
    /// The lines of a shop's invoices, which name their products in words.
    Retail,
    Ticks,
    /// About 750 bytes, most of them in one JSON document.
    Json,
    Jobs,
    Random,
    /// `bytes` of text spread over `fields` values. If `mixed`, the names differ from entry to entry.
    Text {
        fields: usize,
        bytes: usize,
        mixed: bool,
    },
}

impl Data {
    /// The same endless sequence on every call.
    pub fn entries(self) -> impl Iterator<Item = Fields> {
        let mut source = Source { rng: seeded(), index: 0, unix_ms: 1_750_000_000_000, levels: [0.0; 64] };
        std::iter::repeat_with(move || {
            source.index += 1;
            match self {
                Data::Small => source.small(),
                Data::Sensor => source.sensor(),
                Data::Metrics => source.metric(),
                Data::Logs => source.log(),
                Data::Orders => source.order(),
                Data::Retail => source.invoice_line(),
                Data::Ticks => source.tick(),
                Data::Json => source.event(),
                Data::Jobs => source.job(),
                Data::Random => vec![(b"blob".into(), (0..256).map(|_| source.rng.random()).collect())],
                Data::Text { fields, bytes, mixed } => source.text_fields(fields, bytes, mixed),
            }
        })
    }
}

macro_rules! fields {
    ($($name:literal: $value:expr),* $(,)?) => {
        vec![$(($name.as_bytes().to_vec(), $value.to_string().into_bytes())),*]
    };
}

const WORDS: &[&str] = &[
    "user", "order", "cart", "search", "item", "account", "invoice", "session", "report", "price", "stock",
    "review", "image", "profile", "payment", "address", "coupon", "message", "export", "token", "upload",
    "refund", "catalog", "shipment",
];
const AGENTS: &[&str] = &[
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/126.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "Mozilla/5.0 (Linux; Android 14; Pixel 8) AppleWebKit/537.36 Chrome/125.0.0.0 Mobile Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:127.0) Gecko/20100101 Firefox/127.0",
];
const COUNTRIES: &[&str] = &["US", "DE", "GB", "FR", "IN", "BR", "JP", "CA", "ES", "NL", "AU", "PL"];

struct Source {
    rng: SmallRng,
    index: usize,
    unix_ms: u64,
    /// The positions of independent random walks.
    levels: [f64; 64],
}

impl Source {
    fn below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end)
    }

    /// Below `end`, with small values far more likely, as popularity goes.
    fn popular(&mut self, end: usize) -> usize {
        (end as f64 * self.rng.random::<f64>().powi(3)) as usize
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.popular(choices.len())]
    }

    fn walk(&mut self, series: usize, centre: f64, step: f64) -> f64 {
        self.levels[series] = self.levels[series] * 0.999 + self.rng.random_range(-step..step);
        centre + self.levels[series]
    }

    /// Moves the clock on by up to `most_ms`.
    fn advance(&mut self, most_ms: usize) -> u64 {
        self.unix_ms += self.below(most_ms + 1) as u64;
        self.unix_ms
    }

    fn iso_millis(&mut self, most_ms: usize) -> String {
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.advance(most_ms)))
            .to_string()
    }

    fn iso_seconds(&self, offset_s: usize) -> String {
        let time = UNIX_EPOCH + Duration::from_secs(self.unix_ms / 1000 + offset_s as u64);
        humantime::format_rfc3339_seconds(time).to_string()
    }

    fn uuid(&mut self) -> String {
        uuid::Builder::from_random_bytes(self.rng.random()).into_uuid().to_string()
    }

    fn address(&mut self) -> String {
        let visitor = (self.popular(5000) as u32 + 1).wrapping_mul(2_654_435_761);
        std::net::Ipv4Addr::from(visitor).to_string()
    }

    fn path(&mut self) -> String {
        format!("/api/v2/{}/{}", self.pick(WORDS), self.popular(100_000))
    }

    fn small(&mut self) -> Fields {
        fields! {
            "sensor": format!("s{}", self.below(100)),
            "temp": format!("{:.1}", self.walk(0, 21.0, 0.3)),
            "seq": self.index,
        }
    }

    fn sensor(&mut self) -> Fields {
        fields! {
            "time": self.iso_seconds(self.index * 10),
            "temperature": format!("{:.1}", self.walk(0, 21.0, 0.2)),
            "humidity": format!("{:.1}", self.walk(1, 55.0, 0.5)),
            "pressure": format!("{:.2}", self.walk(2, 1013.0, 0.1)),
            "co2": format!("{:.0}", self.walk(3, 600.0, 4.0)),
            "battery": format!("{:.2}", self.walk(4, 3.7, 0.004)),
            "rssi": format!("-{}", 60 + self.below(12)),
            "fan": if self.levels[0] > 1.0 { "on" } else { "off" },
        }
    }

    fn metric(&mut self) -> Fields {
        let (series, scrape) = (self.index % 64, self.index / 64);
        let (name, centre, decimals) =
            [("cpu_percent", 40.0, 3), ("memory_bytes", 6e9, 0), ("requests", 900.0, 0), ("load1", 2.0, 2)]
                [series % 4];
        fields! {
            "timestamp": self.iso_seconds(scrape * 15).replace('T', " ").trim_end_matches('Z'),
            "metric": name,
            "host": format!("web-{:02}", series / 4),
            "value": format!("{:.decimals$}", self.walk(series, centre, centre / 50.0).abs()),
        }
    }

    fn log(&mut self) -> Fields {
        let (method, status) = (self.pick(&["GET", "POST", "PUT"]), self.pick(&["200", "200", "404", "500"]));
        let message = match self.popular(4) {
            0 | 1 => format!("{method} {} {status} in {} ms", self.path(), 2 + self.popular(900)),
            2 => format!(
                "cache miss for {}:{}, reading from the database",
                self.pick(WORDS),
                self.below(99_999)
            ),
            _ => format!("connection from {} closed after {} bytes", self.address(), self.popular(500_000)),
        };
        fields! {
            "time": self.iso_millis(40),
            "level": self.pick(&["INFO", "INFO", "DEBUG", "WARN", "ERROR"]),
            "service": format!("{}-api", self.pick(&WORDS[..8])),
            "trace": format!("{:016x}", self.rng.random::<u64>()),
            "message": message,
        }
    }

    fn order(&mut self) -> Fields {
        let (product, quantity) = (self.popular(5000), 1 + self.popular(5));
        fields! {
            "order": format!("ORD-{:08}", 4_200_000 + self.index),
            "customer": format!("c{}", 100_000 + self.popular(200_000)),
            "sku": format!("SKU-{:05}", product * 7919 % 100_000),
            "quantity": quantity,
            "total": format!("{:.2}", (4.9 + (product * 37 % 400) as f64 / 2.0) * quantity as f64),
            "country": self.pick(COUNTRIES),
            "status": self.pick(&["created", "paid", "shipped", "cancelled"]),
            "created": self.iso_millis(2000),
        }
    }

    fn invoice_line(&mut self) -> Fields {
        let (invoice, product) = (self.index / 18, self.popular(4000));
        let [mut of_invoice, mut of_product] =
            [invoice, product].map(|it| SmallRng::seed_from_u64(it as u64));
        let name: Vec<_> = (0..4).map(|_| WORDS[of_product.random_range(0..WORDS.len())]).collect();
        fields! {
            "invoice": 536_000 + invoice,
            "stock_code": of_product.random_range(10_000..99_999),
            "description": name.join(" ").to_uppercase(),
            "quantity": 1 + self.popular(24),
            "date": self.iso_seconds(invoice * 180),
            "unit_price": format!("{:.2}", f64::from(of_product.random_range(4..300)) / 20.0),
            "customer": of_invoice.random_range(12_000..18_000),
            "country": COUNTRIES[of_invoice.random_range(0..COUNTRIES.len())],
        }
    }

    fn tick(&mut self) -> Fields {
        let symbols = ["ACME", "BOLT", "CRUX", "DYNA", "EPIC", "FLUX", "GRID", "HALO", "IONS", "JADE"];
        let symbol = self.popular(symbols.len());
        fields! {
            "ts": self.advance(8) * 1000 + self.below(1000) as u64,
            "symbol": symbols[symbol],
            "price": format!("{:.2}00", self.walk(symbol, 35.0 + 47.0 * symbol as f64, 0.03)),
            "size": if self.below(3) == 0 { 1 + self.below(99) } else { 100 * (1 + self.popular(20)) },
            "side": ["buy", "sell"][self.below(2)],
            "venue": self.pick(&["XNAS", "XNYS", "ARCX", "BATS"]),
        }
    }

    fn event(&mut self) -> Fields {
        let (kind, user) =
            (self.pick(&["page_view", "click", "add_to_cart", "purchase"]), self.popular(50_000));
        let mut item = || {
            let product = self.popular(5000);
            json!({"sku": format!("SKU-{product:05}"), "category": WORDS[product % WORDS.len()],
                "price": (499 + product * 37 % 9000) as f64 / 100.0, "quantity": 1 + self.popular(4)})
        };
        let items = [item(), item()];
        let payload = json!({
            "event_id": self.uuid(), "schema": "com.example.shop/event/2", "sent_at": self.iso_millis(300),
            "user": {"id": user, "plan": self.pick(&["free", "plus", "team"]), "signed_in": user % 5 != 0},
            "page": {"url": format!("https://shop.example.com{}", self.path()),
                "referrer": format!("https://shop.example.com/{}", self.pick(WORDS)),
                "load_ms": 80 + self.popular(3000)},
            "client": {"ip": self.address(), "agent": AGENTS[user % AGENTS.len()],
                "country": COUNTRIES[user % COUNTRIES.len()],
                "viewport": self.pick(&["1920x1080", "390x844", "1440x900"])},
            "items": items, "consent": {"analytics": true, "marketing": user % 3 == 0}, "experiment": null,
        });
        fields! { "type": kind, "time": self.unix_ms, "payload": payload }
    }

    fn job(&mut self) -> Fields {
        fields! {
            "id": self.uuid(),
            "task": self.pick(&["send_email", "resize_image", "charge_card", "build_report"]),
            "args": format!(r#"{{"account":"{}"}}"#, self.uuid()),
            "priority": self.popular(4),
            "enqueued": self.advance(50),
        }
    }

    fn text_fields(&mut self, fields: usize, bytes: usize, mixed: bool) -> Fields {
        let field = |position| {
            let name = if mixed { self.below(1000) * fields + position } else { position };
            let mut value = Vec::new();
            while value.len() < bytes / fields {
                value.extend_from_slice(self.pick(WORDS).as_bytes());
                value.extend([b'=', b'0' + self.below(10) as u8, b'a' + self.below(26) as u8, b' ']);
            }
            value.truncate(bytes / fields);
            (format!("f{name}").into_bytes(), value)
        };
        (0..fields).map(field).collect()
    }
}
