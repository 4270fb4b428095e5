//! The distribution, the kernel and the init system.

use std::collections::HashMap;

use saltern_model::Value;

use super::{Found, Report};

/// By the `ID` of os-release, where `os` is not simply `NAME` less the word "Linux".
const OS_NAMES: [(&str, &str); 10] = [
    ("almalinux", "AlmaLinux"),
    ("archarm", "ArchARM"),
    ("cloudlinux", "CloudLinux"),
    ("linuxmint", "Mint"),
    ("manjaro", "Manjaro"),
    ("ol", "OEL"),
    ("photon", "VMware Photon OS"),
    ("pop", "Pop"),
    ("rhel", "RedHat"),
    ("sles", "SUSE"),
];

/// By `ID`, or any word of `ID_LIKE`.
const FAMILIES: [(&str, &[&str]); 4] = [
    ("Debian", &["debian", "ubuntu"]),
    ("RedHat", &["rhel", "fedora", "centos", "amzn", "photon"]),
    ("Suse", &["suse", "opensuse", "sles"]),
    ("Arch", &["arch"]),
];

/// Distributions that Salt describes from os-release alone. For the rest it falls back on
/// `PRETTY_NAME` as the code name.
const PLAIN_CODE_NAMES: [&str; 3] = ["almalinux", "rocky", "rhel"];

pub fn grains(report: &Report) -> Found {
    let [kernel, _, kernel_release, machine] = report.uname();
    let mut found: Found = vec![
        ("kernel", kernel.into()),
        ("kernelrelease", kernel_release.into()),
        ("kernelversion", report.value("/proc/sys/kernel/version").unwrap_or_default().into()),
        ("kernelparams", kernel_parameters(report.value("/proc/cmdline").unwrap_or_default())),
        ("osarch", report.first("dpkg").unwrap_or(machine).into()),
        ("init", init(report).into()),
    ];
    found.extend(Release::read(report).grains());
    if let [first, features, ..] = report.lines("systemd") {
        let version = first.split(' ').nth(1).unwrap_or_default();
        found.push(("systemd", Value::map([("version", version), ("features", features)])));
    }
    if let Some(enforce) = report.value("/sys/fs/selinux/enforce") {
        let mode = if enforce == "1" { "Enforcing" } else { "Permissive" };
        found.push((
            "selinux",
            Value::map([("enabled", Value::from(true)), ("enforced", mode.into())]),
        ));
    }
    found
}

fn init(report: &Report) -> &'static str {
    match report.value("/proc/1/comm") {
        _ if report.exists("/run/systemd/system") => "systemd",
        Some("runit") => "runit",
        Some("supervisord") => "supervisord",
        Some("dumb-init") => "dumb-init",
        Some("tini") => "tini",
        Some("init") if !report.exists("/run/openrc") => "sysvinit",
        _ => "unknown",
    }
}

fn kernel_parameters(command_line: &str) -> Value {
    Value::list(shlex::split(command_line).unwrap_or_default().iter().map(|parameter| {
        let (name, value) = parameter.split_once('=').unzip();
        Value::list([name.or(Some(parameter)), value])
    }))
}

/// The fields of os-release.
struct Release(HashMap<String, String>);

impl Release {
    fn read(report: &Report) -> Self {
        let files = ["/usr/lib/os-release", "/etc/os-release"].map(|path| report.file(path));
        let lines = files.into_iter().rfind(|lines| !lines.is_empty()).unwrap_or_default();
        let mut fields: HashMap<_, _> = lines
            .iter()
            .filter_map(|line| line.split_once('='))
            .map(|(key, value)| (key.to_owned(), shlex::split(value).unwrap_or_default().join(" ")))
            .collect();
        fields.entry("NAME".into()).or_insert_with(|| report.uname()[0].into());
        // CentOS Linux names only its major version in os-release.
        let mut centos = report.value("/etc/centos-release").unwrap_or_default().split(' ');
        if let Some(full) = centos.find(|word| word.contains('.')) {
            fields.insert("VERSION_ID".into(), full.into());
        }
        Self(fields)
    }

    fn field(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    fn family(&self) -> Option<&'static str> {
        let ids = || self.field("ID_LIKE").split(' ').chain([self.field("ID")]);
        let family = FAMILIES.iter().find(|(_, members)| ids().any(|id| members.contains(&id)));
        family.map(|(name, _)| *name)
    }

    fn os(&self) -> String {
        match OS_NAMES.iter().find(|(id, _)| *id == self.field("ID")) {
            Some((_, name)) => (*name).into(),
            None if self.family() == Some("Suse") => "SUSE".into(),
            None => {
                let words = self.field("NAME").split(' ');
                let kept: Vec<_> =
                    words.filter(|word| !matches!(*word, "Linux" | "GNU/Linux")).collect();
                if kept.is_empty() { "Linux".into() } else { kept.join(" ") }
            }
        }
    }

    fn code_name(&self) -> &str {
        let in_brackets = self.field("VERSION").split(['(', ')']).nth(1).unwrap_or_default();
        match self.field("VERSION_CODENAME") {
            "" if PLAIN_CODE_NAMES.contains(&self.field("ID")) => in_brackets,
            "" if self.0.contains_key("VERSION_CODENAME") => "",
            "" => self.field("PRETTY_NAME"),
            name => name,
        }
    }

    fn grains(&self) -> Found {
        let os = self.os();
        let full_name = match self.field("NAME") {
            "openSUSE Leap" => "Leap",
            name => name,
        };
        let release = match self.field("VERSION_ID") {
            "" => self.field("BUILD_ID"),
            version => version,
        };
        let major = release.split('.').next().unwrap_or_default();
        let finger = match os.as_str() {
            "Debian" | "Raspbian" => format!("{os}-{major}"),
            "Ubuntu" | "Pop" => format!("{full_name}-{release}"),
            _ => format!("{full_name}-{major}"),
        };
        let number = |part: &str| part.parse::<u64>().map_or_else(|_| part.into(), Value::from);
        let mut found: Found = vec![
            ("os_family", self.family().unwrap_or(&os).into()),
            ("os", os.into()),
            ("osfullname", full_name.into()),
            ("oscodename", self.code_name().into()),
            ("osrelease", release.into()),
            ("osrelease_info", Value::list(release.split('.').map(number))),
            ("osfinger", finger.into()),
            ("lsb_distrib_id", self.field("NAME").into()),
            ("lsb_distrib_release", release.into()),
            ("lsb_distrib_codename", self.code_name().into()),
        ];
        found.extend(major.parse::<u64>().ok().map(|major| ("osmajorrelease", major.into())));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `os`, `os_family`, `osrelease`, `osfinger` and `oscodename`.
    fn describe(os_release: &str) -> String {
        let lines = os_release.split(';').map(|line| format!("/etc/os-release:{line}\n"));
        let text = format!("@@ files\n{}", lines.collect::<String>());
        let found = Value::map(grains(&Report::new(&text)));
        let keys = ["os", "os_family", "osrelease", "osfinger", "oscodename"];
        keys.map(|key| found.get(key).unwrap().to_string()).join("|")
    }

    #[test]
    fn distributions_have_salts_names() {
        let cases = [
            (
                "NAME='Debian GNU/Linux';ID=debian;VERSION_ID=12;VERSION_CODENAME=bookworm",
                "Debian|Debian|12|Debian-12|bookworm",
            ),
            (
                "NAME=Ubuntu;ID=ubuntu;ID_LIKE=debian;VERSION_ID=\"24.04\";VERSION_CODENAME=noble",
                "Ubuntu|Debian|24.04|Ubuntu-24.04|noble",
            ),
            (
                "NAME='Rocky Linux';ID=rocky;ID_LIKE='rhel centos';VERSION_ID=9.4;VERSION='9.4 (Blue Onyx)'",
                "Rocky|RedHat|9.4|Rocky Linux-9|Blue Onyx",
            ),
            (
                "NAME='Red Hat Enterprise Linux';ID=rhel;VERSION_ID=9.4;VERSION='9.4 (Plow)'",
                "RedHat|RedHat|9.4|Red Hat Enterprise Linux-9|Plow",
            ),
            (
                "NAME='CentOS Stream';ID=centos;VERSION_ID=9;PRETTY_NAME='CentOS Stream 9'",
                "CentOS Stream|RedHat|9|CentOS Stream-9|CentOS Stream 9",
            ),
            (
                "NAME='openSUSE Leap';ID=opensuse-leap;ID_LIKE='suse opensuse';VERSION_ID=15.6;PRETTY_NAME='openSUSE Leap 15.6'",
                "SUSE|Suse|15.6|Leap-15|openSUSE Leap 15.6",
            ),
            (
                "NAME='Alpine Linux';ID=alpine;VERSION_ID=3.20.1;PRETTY_NAME='Alpine Linux v3.20'",
                "Alpine|Alpine|3.20.1|Alpine Linux-3|Alpine Linux v3.20",
            ),
            (
                "NAME='Arch Linux';ID=arch;BUILD_ID=rolling;PRETTY_NAME='Arch Linux'",
                "Arch|Arch|rolling|Arch Linux-rolling|Arch Linux",
            ),
        ];
        for (os_release, expected) in cases {
            assert_eq!(describe(os_release), expected);
        }
    }
}
