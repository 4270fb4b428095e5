local: true
signers: signers
dependencies:
  words: {archive: words-1.0.0.tar.gz, version: ^1}
grains: grains.yaml
