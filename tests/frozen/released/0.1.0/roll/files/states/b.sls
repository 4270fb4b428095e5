echo after >>$HOME/log: cmd.run
