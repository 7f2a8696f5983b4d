//! Real files under default settings, against answers that were worked out with other tools.

use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;

use crate::support::{Folder, real_data, real_file};

/// Checks each `(arguments, missing, rows)` on `file`. Rows are as in `plain`, with blanks for tabs.
fn check(file: &str, records: u64, cases: &[(&str, u64, &str)]) {
    let Some(data) = real_data() else { return };
    let folder = Folder::new();
    for (arguments, missing, rows) in cases {
        let line = format!("{arguments} {data}/{file}");
        let plain = folder.run(&line).text();
        assert_eq!(plain.trim_end().replace('\t', " ").replace('\n', ", "), *rows, "{line}");
        let json = folder.run(&format!("{line} --output json")).json();
        assert_eq!(json["exact"], true, "{line}");
        assert_eq!(json["skipped"], 0, "{line}");
        // Records that a pattern leaves out are in neither count.
        let left_out = if arguments.contains("--pattern") { *missing } else { 0 };
        assert_eq!(json["records"], records - left_out, "{line}");
        assert_eq!(json["missing"], missing - left_out, "{line}");
    }
}

#[test]
fn apache_access_log() {
    let persistent = "84 46.105.14.53, 80 66.249.73.135, 76 50.16.19.13, 60 209.85.238.199, \
        56 208.91.156.11, 56 68.180.224.225, 41 198.46.149.143, 33 66.249.73.185, 29 100.43.83.137, \
        25 128.118.108.67, 23 108.174.55.234, 21 209.17.114.78";
    let cases = [
        ("distinct -k ip", 0, "1753"),
        ("top -k path -n 3", 0, "807 /favicon.ico, 546 /style2.css, 538 /reset.css"),
        ("persistent --every 1h --min 20", 0, persistent),
        ("quantiles --value bytes", 669, "0.5 12292, 0.9 65748, 0.99 1199558"),
    ];
    check("web/apache_combined.log.gz", 10_000, &cases);
}

#[test]
fn shop_access_log() {
    let persistent = "4 172.20.2.174, 4 204.18.198.248, 4 207.46.13.104, 4 207.46.13.136, 4 66.111.54.249, \
        4 66.249.66.194, 4 66.249.66.91, 4 91.99.72.15";
    let sums = "2895874 66.249.66.91, 2535555 130.185.74.243, 2101513 66.249.66.194";
    let cases = [
        ("distinct -k ip", 0, "101"),
        ("top -k status -n 3", 0, "938 200, 24 404, 20 302"),
        ("top -k ip --value bytes -n 3", 0, sums),
        ("persistent --every 1m --min 4", 0, persistent),
        ("distinct", 0, "1000"),
    ];
    check("web/shop_access.log.gz", 1_000, &cases);
}

#[test]
fn mac_system_log() {
    let program = r"-k program --pattern '^(?:\S+\s+){4}(?<program>[A-Za-z0-9_.-]+)'";
    let programs = "129 kernel, 49 QQ, 43 com.apple.cts, 43 locationd, \
        41 com.apple.AddressBook.InternetAccountsBridge, 38 corecaptured, 30 com.apple.CDScheduler, \
        29 WindowServer, 27 networkd, 27 sandboxd, 27 sharingd, 26 com.apple.WebKit.WebContent, 21 symptomsd";
    let hosts = "8 authorMacBook-Pro, 2 airbears2-10-142-110-255, 2 calvisitor-10-105-162-105, \
        2 calvisitor-10-105-162-178, 2 calvisitor-10-105-162-211, 2 calvisitor-10-105-163-202";
    let cases = [
        (&*format!("distinct {program}"), 0, "65"),
        (&format!("top -n 3 {program}"), 0, "775 kernel, 166 com.apple.cts, 158 corecaptured"),
        ("distinct -k 4", 0, "38"),
        (&format!("persistent --every 1h --min 20 {program}"), 0, programs),
        ("persistent -k 4 --every 1d --min 2", 0, hosts),
        ("distinct", 0, "1958"),
    ];
    check("logs/mac_system.log", 1_967, &cases);
}

#[test]
fn ssh_log() {
    let ip = r"-k ip --pattern 'from (?<ip>[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+)'";
    let persistent = "4 52.80.34.196, 2 103.99.0.122, 2 173.234.31.186, 2 183.136.162.51, \
        2 183.62.140.253, 2 202.100.179.208";
    let cases = [
        (&*format!("distinct {ip}"), 884, "27"),
        (&format!("top -n 3 {ip}"), 884, "580 183.62.140.253, 189 187.141.143.180, 126 103.99.0.122"),
        (&format!("persistent --every 1h --min 2 {ip}"), 884, persistent),
    ];
    check("logs/OpenSSH_2k.log", 2_000, &cases);
}

#[test]
fn apache_error_log() {
    let level = r"-k level --pattern '\] \[(?<level>\w+)\]'";
    let cases = [
        (&*format!("top -n 2 {level}"), 0, "1405 notice, 595 error"),
        ("distinct -k ip --pattern 'client (?<ip>[0-9.]+)'", 1_968, "32"),
        (&format!("persistent --every 1h --min 2 {level}"), 0, "34 error, 24 notice"),
        ("distinct", 0, "1461"),
    ];
    check("logs/Apache_2k.log", 2_000, &cases);
}

#[test]
fn hdfs_log() {
    let top = "659 dfs.FSNamesystem:, 603 dfs.DataNode$PacketResponder:, 454 dfs.DataNode$DataXceiver:";
    let persistent = "38 dfs.DataNode$DataXceiver:, 24 dfs.FSNamesystem:, 23 dfs.DataNode$PacketResponder:, \
        17 dfs.DataBlockScanner:, 13 dfs.FSDataset:";
    let cases = [
        ("distinct -k block --pattern '(?<block>blk_-?[0-9]+)'", 0, "1994"),
        ("top -k 5 -n 3", 0, top),
        ("persistent -k 5 -t 1,2 --time-format '%y%m%d %H%M%S' --every 1h --min 2", 0, persistent),
    ];
    check("logs/HDFS_2k.log", 2_000, &cases);
}

#[test]
fn proxy_log() {
    let cases = [
        ("top -k 3 -n 3", 0, "1529 chrome.exe, 91 Dropbox.exe, 69 WeChat.exe"),
        ("distinct -k target --pattern ' - (?<target>[^ ]+:[0-9]+)'", 0, "322"),
        (
            "quantiles --value sent --pattern 'close, (?<sent>[0-9]+) bytes'",
            1_053,
            "0.5 899, 0.9 4318, 0.99 35212",
        ),
    ];
    check("logs/Proxifier_2k.log", 2_000, &cases);
}

#[test]
fn json_lines() {
    let connections = [
        ("distinct -k id.resp_h", 0, "4"),
        ("distinct -k id.orig_h,id.resp_p", 0, "4"),
        ("top -k id.orig_h -n 1", 0, "2 192.168.86.167"),
        ("distinct -k service", 2, "1"),
        ("quantiles --value orig_ip_bytes", 0, "0.5 103, 0.9 107, 0.99 107"),
    ];
    check("jsonl/zeek_connection.log", 5, &connections);
    let status = [
        ("top -k pid -n 2", 0, "379 64856, 121 64857"),
        ("persistent -k pid -t timestamp --every 1m --min 2", 0, "43 64856, 37 64857"),
        ("quantiles --value connections.active", 0, "0.5 3, 0.9 5, 0.99 6"),
        ("distinct -k server_zones.hg.nginx.org.requests", 0, "189"),
    ];
    check("jsonl/nginxplus_status.jsonl.gz", 500, &status);
}

#[test]
fn ssh_table() {
    let cases = [
        ("distinct -k EventId", 0, "27"),
        ("top -k EventId -n 3", 0, "413 E24, 384 E20, 383 E9"),
        ("distinct -k Pid", 0, "519"),
    ];
    check("csv/OpenSSH_2k_structured.csv", 2_000, &cases);
}

#[test]
fn earthquakes() {
    let persistent = "319 NC, 319 us, 318 CI, 316 NN, 303 ak, 295 pr, 293 tul, 263 UU, 225 AV, 220 MB, \
        170 NM, 155 WY, 145 hv";
    let cases = [
        ("distinct -k EventID", 2_273, "35820"),
        ("top -k MagType -n 3", 0, "16013 ML, 11087 Mb, 9434 Md"),
        ("persistent -k Source -t DateTime --every 1d --min 100", 0, persistent),
        ("quantiles --value Magnitude", 0, "0.5 2.4, 0.9 4.6, 0.99 5.4"),
    ];
    check("csv/earthquakes.csv.gz", 38_094, &cases);
}

#[test]
fn taxis() {
    let top = "230 Midtown Center, 211 Upper East Side South, 210 Penn Station/Madison Sq West";
    let persistent = "182 Midtown Center, 180 Clinton East, 173 Penn Station/Madison Sq West, \
        170 Upper East Side South, 162 Midtown East, 160 Upper East Side North, \
        155 Times Sq/Theatre District, 151 Union Sq";
    let cases = [
        ("distinct -k pickup_zone,dropoff_zone", 50, "2737"),
        ("top -k pickup_zone -n 3", 26, top),
        ("persistent -k pickup_zone -t pickup --every 1h --min 150", 26, persistent),
        ("quantiles --value total", 0, "0.5 14.16, 0.9 33.36, 0.99 73.27"),
    ];
    check("csv/taxis.csv.gz", 6_433, &cases);
}

#[test]
fn bird_strikes() {
    let costs = "7798739 Texas, 6370278 New York, 4861510 California";
    let persistent = "423 DALLAS/FORT WORTH INTL ARPT, 269 CHICAGO O'HARE INTL ARPT, \
        251 BARKSDALE AIR FORCE BASE ARPT, 246 SACRAMENTO INTL, 213 NASHVILLE INTL, \
        210 CHARLOTTE/DOUGLAS INTL ARPT, 204 GREATER PITTSBURGH, 200 WASHINGTON DULLES INTL ARPT";
    let cases = [
        ("distinct -k 'Aircraft Make Model'", 0, "225"),
        ("top -k 'Effect Amount of damage' -n 3", 0, "8939 None, 549 Minor, 311 Substantial"),
        ("top -k 'Origin State' --value 'Cost Total $' -n 3", 0, costs),
        ("persistent -k 'Airport Name' -t 'Flight Date' --every 7d --min 200", 0, persistent),
    ];
    check("csv/birdstrikes.csv.gz", 10_000, &cases);
}

#[test]
fn tabs_and_semicolons() {
    let rates =
        [("distinct -k id", 0, "3218"), ("quantiles --value rate", 0, "0.5 0.085, 0.9 0.135, 0.99 0.204")];
    check("csv/unemployment.tsv", 3_218, &rates);
    let output = |source: &str| format!("quantiles --value '{source} [MWh] Berechnete Auflösungen'");
    let power = [
        ("distinct -k 'Datum von'", 0, "2192"),
        (&output("Wind Onshore"), 0, "0.5 224964.75, 0.9 607935.25, 0.99 903231"),
        (&output("Kernenergie"), 337, "0.5 154931.5, 0.9 203119.25, 0.99 226026.25"),
    ];
    check("csv/smard_generation_daily.csv", 2_192, &power);
    let bikes = [
        ("distinct -k Date", 0, "310"),
        ("quantiles --value 'Berri 1'", 0, "0.5 3115, 0.9 5921, 0.99 6672"),
        ("quantiles --value Côte-Sainte-Catherine --encoding latin1", 0, "0.5 1261, 0.9 2538, 0.99 2978"),
    ];
    check("csv/bikes_latin1.csv", 310, &bikes);
}

#[test]
fn quoted_line_breaks() {
    for (name, rows) in [("newlines", 3), ("newlines_crlf", 3), ("quotes_and_newlines", 2)] {
        let all = &*rows.to_string();
        check(
            &format!("csv/spectrum/{name}.csv"),
            rows,
            &[("distinct -k a", 0, all), ("distinct -k b", 0, all)],
        );
    }
    check("csv/spectrum/empty.csv", 2, &[("distinct -k a", 0, "2"), ("distinct -k b", 1, "1")]);
}

#[test]
fn lists() {
    let ipsum = [
        ("distinct --format list", 0, "120430"),
        ("quantiles --format list --value 2", 0, "0.5 1, 0.9 3, 0.99 5"),
    ];
    check("lists/ipsum.txt.gz", 120_430, &ipsum);
    let hosts = [("distinct --format list", 0, "6541"), ("distinct --format list -k 2", 0, "6541")];
    check("lists/adaway_hosts.txt", 6_542, &hosts);
    check("lists/dshield.netset", 20, &[("distinct", 0, "20")]);
    check("lists/top-100000-domains.txt.gz", 100_000, &[("distinct", 0, "100000")]);
}

#[test]
fn words() {
    let cases = [
        ("distinct --format words", 0, "33086"),
        ("top --format words -k word -n 5", 0, "13694 the, 6531 of, 5932 and, 4493 a, 4459 to"),
    ];
    check("text/moby_dick.txt.gz", 212_793, &cases);
}

#[test]
fn block_lists_find_every_member() {
    let Some(data) = real_data() else { return };
    let folder = Folder::new();
    let build = |list: &str, flags: &str| {
        folder.run(&format!("filter build {data}/lists/{list} -o list.tamis {flags}"))
    };
    let query = |file: &str, flags: &str| {
        folder.run(&format!("filter query list.tamis {data}/{file} {flags}")).text()
    };

    build("ipsum.txt.gz", "").exits(0).says(&["120,430 keys as list"]);
    let lines = query("web/apache_combined.log.gz", "");
    let mut clients: Vec<_> = lines.lines().map(|line| line.split(' ').next().unwrap()).collect();
    let listed = ["113.212.70.121", "216.151.137.35", "216.152.249.242", "5.102.173.71"];
    assert_eq!(clients.iter().filter(|client| listed.contains(client)).count(), 32);
    clients.sort_unstable();
    clients.dedup();
    // Of the 1,749 other clients, 1.7 are expected to match at the default rate.
    assert!(clients.len() <= 4 + 8, "{clients:?}");

    build("adaway_hosts.txt", "").exits(0);
    let matches = query("lists/top-100000-domains.txt.gz", "");
    assert!(matches.lines().count() <= 152 + 100);
    build("adaway_hosts.txt", "--fpr 1e-8").exits(0);
    let members = query("lists/top-100000-domains.txt.gz", "");
    assert_eq!(members.lines().count(), 152);
    assert!(members.lines().all(|member| matches.lines().any(|line| line == member)));

    let domains = File::open(real_file("lists/top-100000-domains.txt.gz")).unwrap();
    let first = BufReader::new(GzDecoder::new(domains)).lines().take(1_000).map(|line| line.unwrap() + "\n");
    let first: String = first.collect();
    folder.pipe(&first, "filter build -o list.tamis --fpr 1e-8").exits(0);
    assert_eq!(query("lists/adaway_hosts.txt", "--format list -c"), "3\n");
    folder.pipe(first, "filter build -o list.tamis --match domain --fpr 1e-7").exits(0);
    assert_eq!(query("lists/adaway_hosts.txt", "--format list -c"), "426\n");

    build("dshield.netset", "--fpr 1e-7").exits(0).says(&["20 keys", "--match cidr"]);
    assert_eq!(query("lists/ipsum.txt.gz", "--format list -c"), "34\n");
}

#[test]
fn a_real_block_list_never_blocks_a_top_site() {
    let Some(data) = real_data() else { return };
    let (folder, blocked) = (Folder::new(), format!("{data}/lists/adaway_hosts.txt"));
    let top = format!("{data}/lists/top-100000-domains.txt.gz");
    folder.write("others", (0..300_000).map(|key| format!("a.b.c.site{key}.com\n")).collect::<String>());
    let count = |input: &str| {
        String::from_utf8(folder.run(&format!("filter query f.tamis -c {input}")).bytes)
            .unwrap()
            .trim()
            .parse::<u64>()
    };
    folder.run(&format!("filter build {blocked} --no {top} -o f.tamis")).fails(&["both", "--prefer"]);
    for flags in ["", "--static", "--match domain", "--static --match domain"] {
        let build = folder.run(&format!("filter build {blocked} --no {top} --prefer no -o f.tamis {flags}"));
        build.exits(0).says(&["152 keys in both lists"]);
        // Of the list's 6,542 records, 152 are top sites.
        assert_eq!((count(&format!("{blocked} --format list")), count(&top)), (Ok(6390), Ok(0)), "{flags}");
        assert!(count("others").unwrap() <= 300 + 4 * 17, "{flags}");
    }
}
