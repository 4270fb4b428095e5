options: {kubernetes: {ready_times: 1, drain_timeout: 2, timeout: 30, snapshots: snapshots, folder: folder}}
