grep start $HOME/log: cmd.run
