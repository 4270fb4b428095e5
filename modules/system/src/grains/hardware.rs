//! Processors, memory and what the machine runs on.

use saltern_model::Value;

use super::{Found, Report};

const VENDOR: &str = "/sys/class/dmi/id/sys_vendor";
const PRODUCT: &str = "/sys/class/dmi/id/product_name";

/// Grains that are the contents of a file, where it can be read.
const FROM_FILES: [(&str, &str); 7] = [
    ("machine_id", "/var/lib/dbus/machine-id"),
    ("machine_id", "/etc/machine-id"),
    ("manufacturer", VENDOR),
    ("productname", PRODUCT),
    ("uuid", "/sys/class/dmi/id/product_uuid"),
    ("serialnumber", "/sys/class/dmi/id/product_serial"),
    ("biosversion", "/sys/class/dmi/id/bios_version"),
];

/// A word in the firmware's vendor or product, and the `virtual` grain that it means.
const HYPERVISORS: [(&str, &str); 10] = [
    ("VMware", "VMware"),
    ("VirtualBox", "VirtualBox"),
    ("Virtual Machine", "VirtualPC"),
    ("Amazon EC2", "amazon"),
    ("Google Compute Engine", "gce"),
    ("Parallels", "Parallels"),
    ("Xen", "xen"),
    ("QEMU", "kvm"),
    ("KVM", "kvm"),
    ("OpenStack", "kvm"),
];

pub fn grains(report: &Report) -> Found {
    let cpu = |keys: &[&str]| keys.iter().find_map(|key| field(report.lines("cpu"), key));
    let flags: Vec<_> =
        cpu(&["flags", "Features"]).unwrap_or_default().split_whitespace().collect();
    let megabytes = |key| {
        let kilobytes = field(report.file("/proc/meminfo"), key)?.split(' ').next()?;
        Some(kilobytes.parse::<u64>().ok()? / 1024)
    };
    let online = report.value("/sys/devices/system/cpu/online");
    let mut found: Found = vec![
        ("cpuarch", report.uname()[3].into()),
        ("num_cpus", online.map_or(1, count_cpus).into()),
        ("cpu_model", cpu(&["model name", "Processor"]).unwrap_or("Unknown").into()),
        ("mem_total", megabytes("MemTotal").unwrap_or(0).into()),
        ("swap_total", megabytes("SwapTotal").unwrap_or(0).into()),
        ("efi", report.exists("/sys/firmware/efi").into()),
    ];
    match container(report) {
        Some(kind) => {
            found.extend([("virtual", "container".into()), ("virtual_subtype", kind.into())])
        }
        None => found.push(("virtual", hypervisor(report, &flags).into())),
    }
    found.push(("cpu_flags", Value::list(flags)));
    let read = |(name, path): &(&'static str, &str)| Some((*name, report.value(path)?.into()));
    found.extend(FROM_FILES.iter().filter_map(read));
    found
}

/// The value on a line such as `MemTotal:  1024 kB`.
fn field<'a>(lines: &[&'a str], key: &str) -> Option<&'a str> {
    let mut pairs = lines.iter().filter_map(|line| line.split_once(':'));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

/// From a list such as `0-3,8`.
fn count_cpus(ranges: &str) -> usize {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some((first.parse::<u16>().ok()?..=last.parse().ok()?).len())
    };
    ranges.split(',').filter_map(length).sum()
}

fn container<'a>(report: &Report<'a>) -> Option<&'a str> {
    match report.value("/run/systemd/container") {
        _ if report.exists("/run/.containerenv") => Some("Podman"),
        _ if report.exists("/.dockerenv") => Some("Docker"),
        Some("lxc" | "lxc-libvirt") => Some("LXC"),
        other => other,
    }
}

fn hypervisor(report: &Report, cpu_flags: &[&str]) -> &'static str {
    let firmware = [VENDOR, PRODUCT].map(|path| report.value(path).unwrap_or_default()).join(" ");
    match HYPERVISORS.iter().find(|(word, _)| firmware.contains(word)) {
        Some((_, name)) => name,
        None if report.value("/sys/hypervisor/type") == Some("xen") => "xen",
        None if cpu_flags.contains(&"hypervisor") => "kvm",
        None => "physical",
    }
}
