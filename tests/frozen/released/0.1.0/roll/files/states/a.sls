echo before >>$HOME/log: cmd.run
