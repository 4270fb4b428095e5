# A customer's project. The vendor's folder lies under releases/.
hooks:
  beacon:
    servers:
      after_host: announce
