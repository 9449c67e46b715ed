//! Short histories with their exact replies.

use xstreams::engine::log::Trust;

use crate::sandbox::Sandbox;

#[test]
fn an_abandoned_entry_dies_on_primary_and_replica() {
    let (mut primary, replica) = (Sandbox::new(1000), Sandbox::new(0));
    primary.line("XS.GROUP CREATE s g 0 MKSTREAM LEASE 10 MAXDELIVER 1").is("+OK");
    primary.line("XS.ADD s * a 1").is("1000-0");
    primary.line("XS.READGROUP GROUP g c STREAMS s >").is("[[s [[1000-0 [a 1]]]]]");
    assert!(!primary.tick(b"s"));
    primary.now += 10;
    assert!(primary.tick(b"s"));
    primary.take_shipments().iter().for_each(|shipment| replica.receive(shipment, true));
    replica.reload(Trust::None);
    replica.line("XS.DEAD LIST s g - +").is("[[1000-0 [a 1] :1 :1010 lease-expired]]");
    assert_eq!(primary.digests(), replica.digests());
}
