"""`sennit ping` from node1 to node2 of a sandbox. Each broken set-up is named, and then cured as ping says."""

import re
import shutil
import socket
import struct
import subprocess
import threading
import unittest

from command import BAD_INPUT, FAILED, NO_PEER, CommandTest

NODE2 = ("nsenter", "--net=/dev/shm/node2.net")
KEY = "a key that must not be shown"
STAGES = ["resolve", "connect", "handshake", "link", "small", "large", "read", "way back"]


def on_node1(command):
    subprocess.run(["sh", "-ec", command], check=True)


def on_node2(command):
    subprocess.run([*NODE2, "sh", "-ec", command], check=True)


class Ping(CommandTest):
    def setUp(self):
        super().setUp()
        self.listener = None

    def firewall(self, on_node, *rules):
        if shutil.which("nft") is None:
            self.skipTest("nft is not installed")
        self.addCleanup(on_node, "nft flush ruleset")
        chain = "chain input { type filter hook input priority 0; " + "; ".join(rules) + "; }"
        on_node(f"nft flush ruleset; nft 'table inet test {{ {chain}; }}'")

    def listen(self, **settings):
        if self.listener:
            self.listener.kill()
            self.listener.wait()
        self.listener = self.sennit(
            "ping", "--listen", ":7000", under=NODE2, **{"SENNIT_KEY": KEY, **settings}
        )
        self.await_line(self.listener, "listening at")

    def ping(self, code, target="node2:7000", **settings):
        # A stage that is meant to pass has time for a busy machine.
        timeout = "2" if code else "20"
        client = self.sennit(
            "ping", target, "--json", "--timeout", timeout, **{"SENNIT_KEY": KEY, **settings}
        )
        findings = self.findings(client, code)
        self.assertNotIn(KEY, str(findings))
        return findings

    def passes(self, target="node2:7000", **settings):
        findings = self.ping(0, target, **settings)
        self.assertEqual([it["check"] for it in findings], STAGES)
        self.succeeds(self.listener)
        return findings

    def impostor(self, answer):
        server = socket.create_server(("127.0.0.1", 7000))
        callers = []

        def serve():
            try:
                while True:
                    callers.append(server.accept()[0])
                    callers[-1].sendall(answer)
            except OSError:
                pass

        def stop():
            server.shutdown(socket.SHUT_RDWR)
            thread.join()
            for each in [server, *callers]:
                each.close()

        thread = threading.Thread(target=serve)
        thread.start()
        self.addCleanup(stop)

    def test_every_stage_passes_between_two_hosts(self):
        self.listen()
        findings = self.passes(" Node2:7000\n")
        self.expect(findings, "resolve", "ok", "10.0.0.2:7000")
        self.expect(findings, "link", "warn", "would use tcp", "one network namespace")

    def test_one_host_gets_shm(self):
        self.listener = self.sennit("ping", "--listen", "127.0.0.1:7001")
        self.await_line(self.listener, "listening at")
        self.expect(self.passes("localhost:7001", SENNIT_KEY=""), "link", "ok", "would use shm")

    def test_an_unknown_name(self):
        self.listen()
        self.expect(
            self.ping(NO_PEER, "nowhere.invalid:7000"), "resolve", "fail", "nowhere.invalid", "IP address"
        )
        self.passes("10.0.0.2:7000")

    def test_no_route(self):
        on_node2("ip address add 10.9.0.2/32 dev veth2")
        self.addCleanup(on_node2, "ip address del 10.9.0.2/32 dev veth2")
        self.listen()
        self.expect(
            self.ping(NO_PEER, "10.9.0.2:7000"), "connect", "fail", "no route to 10.9.0.2", "add a route"
        )
        on_node1("ip route add 10.9.0.2 dev veth1")
        self.addCleanup(on_node1, "ip route del 10.9.0.2")
        self.passes("10.9.0.2:7000")

    def test_nobody_listens(self):
        self.expect(self.ping(NO_PEER), "connect", "fail", "nothing listens", "sennit ping --listen :7000")
        self.listen()
        self.passes()

    def test_a_blocked_port(self):
        self.firewall(on_node2, "tcp dport 7000 drop")
        self.listen()
        self.expect(self.ping(NO_PEER), "connect", "fail", "firewall drops", "let TCP port 7000 through")
        self.firewall(on_node2, "tcp dport 7000 accept")
        self.passes()

    def test_a_wrong_job_key(self):
        self.listen()
        self.expect(
            self.ping(NO_PEER, SENNIT_KEY="another key"), "handshake", "fail", "job key", "SENNIT_KEY"
        )
        self.passes()

    def test_another_release(self):
        self.impostor(b"SENNIT" + struct.pack("<H", 999) + bytes(256))
        findings = self.ping(NO_PEER, "127.0.0.1:7000")
        self.expect(findings, "handshake", "fail", "speaks protocol 999", "one release on both sides")
        self.listen()
        self.passes()

    def test_another_program(self):
        self.impostor(b"HTTP/1.1 400 Bad Request\r\n" * 20)
        self.expect(self.ping(NO_PEER, "127.0.0.1:7000"), "handshake", "fail", "another program", "free port")
        self.listen()
        self.passes()

    def test_a_firewall_that_passes_only_known_ports(self):
        self.firewall(on_node2, "tcp dport { 7000, 20000-20009 } accept", "tcp flags == syn drop")
        self.listen()
        self.expect(self.ping(FAILED), "link", "fail", "firewall blocks the port", "SENNIT_PORTS=")
        self.listen(SENNIT_PORTS="20000-20009")
        self.passes()

    def test_a_firewall_on_the_way_back(self):
        self.firewall(on_node1, "tcp dport 20000-20009 accept", "tcp flags == syn drop")
        self.listen()
        self.expect(self.ping(FAILED), "way back", "fail", "firewall blocks the port", "on this host, open")
        self.listen()
        self.passes(SENNIT_PORTS="20000-20009")

    def test_a_client_behind_nat(self):
        self.firewall(on_node2, "ip saddr 10.0.0.1 drop")
        on_node2("ip route add 10.9.0.1 via 10.0.0.1")
        self.addCleanup(on_node2, "ip route del 10.9.0.1")
        self.addCleanup(on_node1, "nft flush ruleset")
        chain = "chain out { type nat hook postrouting priority 100; ip daddr 10.0.0.2 snat to 10.9.0.1; }"
        on_node1(f"nft 'table ip nat {{ {chain}; }}'")
        self.listen()
        self.expect(self.ping(FAILED), "way back", "fail", "this host is behind NAT", "ADVERTISE=10.9.0.1")

    def test_a_listener_behind_nat(self):
        self.firewall(on_node2, "ct status dnat accept", "tcp flags == syn drop")
        on_node1("ip route add 10.9.0.2 via 10.0.0.2")
        self.addCleanup(on_node1, "ip route del 10.9.0.2")
        rule = "ip daddr 10.9.0.2 tcp dport { 7000, 20000-20009 } dnat to 10.0.0.2"
        on_node2(f"nft 'table ip nat {{ chain in {{ type nat hook prerouting priority 0; {rule}; }}; }}'")
        self.listen()
        findings = self.ping(FAILED, "10.9.0.2:7000")
        self.expect(findings, "link", "fail", "the listener's host is behind NAT", "ADVERTISE=10.9.0.2")
        self.listen(SENNIT_ADVERTISE="10.9.0.2", SENNIT_PORTS="20000-20009")
        self.passes("10.9.0.2:7000")

    def test_an_address_that_leads_nowhere(self):
        self.listen(SENNIT_ADVERTISE="10.7.0.2")
        cure = self.expect(self.ping(FAILED), "link", "fail", "offers peers 10.7.0.2")
        self.listen(SENNIT_ADVERTISE=re.search("SENNIT_ADVERTISE=(.*)", cure)[1])
        self.passes()

    def test_the_wrong_interface(self):
        self.listen(SENNIT_INTERFACES="lo")
        self.expect(
            self.ping(FAILED), "link", "fail", "does not lead there", "the interface that has 10.0.0.2"
        )
        self.listen(SENNIT_INTERFACES="veth2")
        self.passes()

    def second_network(self):
        on_node1("ip link add ib1 type veth peer ib2 netns /dev/shm/node2.net")
        self.addCleanup(on_node1, "ip link del ib1")
        on_node1("ip address add 10.1.0.1/24 dev ib1; ip link set ib1 up")
        on_node2("ip address add 10.1.0.2/24 dev ib2; ip link set ib2 up")

    def test_a_firewall_is_not_blamed_on_a_second_network(self):
        self.second_network()
        self.firewall(on_node2, "tcp dport { 7000, 20000-20009 } accept", "tcp flags == syn drop")
        self.listen(SENNIT_INTERFACES="ib2")
        self.expect(self.ping(FAILED), "link", "fail", "firewall blocks the port", "SENNIT_PORTS=")
        self.listen(SENNIT_INTERFACES="ib2", SENNIT_PORTS="20000-20009")
        self.passes()

    def test_a_dead_first_address_is_not_hidden_by_the_second(self):
        self.second_network()
        self.firewall(on_node2, "ip daddr 10.1.0.2 meta l4proto tcp reject with tcp reset")
        self.listen(SENNIT_INTERFACES="ib2,veth2")
        self.expect(self.passes(), "link", "warn", "offers 10.1.0.2 first", "SENNIT_INTERFACES")

    def test_no_link_in_common(self):
        self.listen(SENNIT_LINKS="shm")
        self.expect(self.ping(FAILED), "link", "fail", "no link reaches", "SENNIT_LINKS")
        self.listen(SENNIT_LINKS="shm,tcp")
        self.passes()

    def test_a_path_that_drops_large_packets(self):
        def set_mtu(mtu):
            on_node1(f"ip link set veth1 mtu {mtu}")
            on_node2(f"ip link set veth2 mtu {mtu}")

        set_mtu(9000)
        self.addCleanup(set_mtu, 1500)
        # Segments must be cut before the firewall sees them.
        on_node1("ip link set veth1 gso_max_segs 1")
        self.addCleanup(on_node1, "ip link set veth1 gso_max_segs 65535")
        self.firewall(on_node2, "meta length > 4000 drop")
        self.listen()
        self.expect(self.ping(FAILED), "large", "fail", "did not come back", "mtu 1280")
        set_mtu(1280)
        self.listen()
        self.passes()

    def test_a_path_that_drops_the_handshake_for_its_size(self):
        # From OpenSSL 3.5 on, TLS's first message fills a packet. Before that it has about 300 bytes.
        self.firewall(on_node2, "meta length > 200 drop")
        self.listen()
        self.expect(self.ping(NO_PEER), "handshake", "fail", "drops large packets", "mtu 1280")

    def test_mistakes_are_refused(self):
        self.fails(self.sennit("ping"), BAD_INPUT, "--listen")
        self.fails(self.sennit("ping", "node2"), BAD_INPUT, "port")
        self.fails(self.sennit("ping", "node2:7000", "--timeout", "nan"), BAD_INPUT, "--timeout")
        self.fails(self.sennit("ping", "node2:7000", SENNIT_PORTS="x"), BAD_INPUT, "SENNIT_PORTS")
        self.fails(self.sennit("ping", "--listen", " 7000\n"), BAD_INPUT, "SENNIT_KEY")
        self.fails(
            self.sennit("ping", "--listen", "localhost:7000", "--wait", "100 MS"), NO_PEER, "no client"
        )


if __name__ == "__main__":
    unittest.main()
