common:
  kernel: Linux
  kernelrelease: 6.1.0
  kernelversion: '#1 SMP'
  cpuarch: x86_64
  num_cpus: 4
  mem_total: 7936
  swap_total: 0
  init: systemd
  systemd: {version: '252', features: ''}
  virtual: kvm
  machine_id: 0123456789abcdef0123456789abcdef
  domain: example.test
  fqdns: []
  shell: /bin/sh
  path: /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
  uid: 0
  gid: 0
  username: root
  groupname: root
  saltversion: '3007.17'
  saltversioninfo: [3007, 17]
  hwaddr_interfaces: {lo: '00:00:00:00:00:00', eth0: '02:00:00:00:00:01'}
systems:
  debian:
    os: Debian
    os_family: Debian
    osfullname: Debian GNU/Linux
    oscodename: bookworm
    lsb_distrib_codename: bookworm
    osfinger: Debian-12
    osrelease: '12'
    osrelease_info: [12]
    osmajorrelease: 12
    osarch: amd64
  ubuntu:
    os: Ubuntu
    os_family: Debian
    osfullname: Ubuntu
    oscodename: noble
    lsb_distrib_codename: noble
    osfinger: Ubuntu-24.04
    osrelease: '24.04'
    osrelease_info: [24, 4]
    osmajorrelease: 24
    osarch: amd64
  rocky:
    os: Rocky
    os_family: RedHat
    osfullname: Rocky Linux
    oscodename: Blue Onyx
    lsb_distrib_codename: Blue Onyx
    osfinger: Rocky Linux-9
    osrelease: '9.4'
    osrelease_info: [9, 4]
    osmajorrelease: 9
    osarch: x86_64
