# Public data sets: how each is read, whom to cite, where its files are, and their SHA-256.
groceries:
  kind: links
  citation: "Hahsler, Hornik and Reutterer (2006), Implications of probabilistic data modeling for mining association rules"
  url: https://raw.githubusercontent.com/stedy/Machine-Learning-with-R-datasets/ff933238d9c30da179b7e3ad4b6ca938d67efc53/
  files:
    groceries.csv: "ff1be892fd6b9b57d1a7bc50de067798963dda607619645988b21789bf23ae3b"
cocktails:
  kind: links
  options: {link: row_id, entity: ingredient, type: category}
  citation: "Mr. Boston Official Bartender's Guide"
  url: https://raw.githubusercontent.com/AndreaWiel/cocktails/0a539cad891b2c403c40b217fdde6ed81b59c29e/
  files:
    boston_cocktails.csv: "088e18361d923c601460a226b30daad9399e31dfb7efbdb93bc42d634089013c"
belgian_retail:
  kind: links
  citation: "Brijs, Swinnen, Vanhoof and Wets (1999), Using association rules for product assortment decisions"
  url: https://raw.githubusercontent.com/mayankmanj/k-DPP-reco-engine/04e2d8943bbf383b14c3828f3b2c7c9e58e27d3c/
  files:
    retail.dat: "d967431ba522e32f0fbb243f2ee113ecd4cb374cb0234c1b0858dae1d499a055"
football:
  kind: network
  citation: "Girvan and Newman (2002), Community structure in social and biological networks"
  url: https://raw.githubusercontent.com/aletundo/fluidc-and-fluidcplus/32e75c14ec8b57bf4a9312dd39adb620a05481bf/
  files:
    football.gml: "1e271fa2e2ed184078273077fddc48299f0b263923394e4e2c06c4bbc4ea73cc"
polbooks:
  kind: network
  citation: "Krebs, Books about US politics, in Newman's collection"
  url: https://raw.githubusercontent.com/aletundo/fluidc-and-fluidcplus/32e75c14ec8b57bf4a9312dd39adb620a05481bf/
  files:
    polbooks.gml: "708ff6b0ccea0b94205d4f3b396985bc173a6ef5616f240474895495ef904f09"
facebook_ego:
  kind: network
  citation: "McAuley and Leskovec (2012), Learning to discover social circles in ego networks"
  url: https://raw.githubusercontent.com/sunfanyunn/vGraph/f7dd98a3f28b01bd9e656aebdd46ed906383977b/data/facebook/
  files:
    698.edges: "28bafa82247431abb61e4380c8f054ed2091d9cd8419bf52f491d7dfb7e1554c"
thrones:
  kind: network
  citation: "Beveridge and Shan (2016), Network of Thrones"
  url: https://raw.githubusercontent.com/melaniewalsh/sample-social-network-datasets/26249c33801b445b625ef85b1706854ff45aa1a3/sample-datasets/game-of-thrones/
  files:
    got-edges.csv: "7d67956117b8a70290c78c1afa2aa0d00e0a126aec98b79dad6c8e5fb26b0018"
s50:
  kind: waves
  citation: "West and Sweeting (1995), Teenage Friends and Lifestyle Study, through RSiena"
  url: https://raw.githubusercontent.com/cran/RSiena/70ae6db314df76cf34d46e21e92ccbba8b5a7698/tests/
  files:
    s50-network1.dat: "1b86e3e95e3efb9e3c92fba0bcb63fda8570ae8177cecacf7e4fc9fd8528d5c8"
    s50-network2.dat: "ca28b7542a6a161e1071c988a16bac7f199716ead0b6d953142e075d1475be53"
    s50-network3.dat: "6f0f230734ce432d5b229cade3bbcfe8a0ba925b63dfdf89ab79e9d544db7fd8"
email_enron:
  kind: links
  citation: "Benson, Abebe, Schaub, Jadbabaie and Kleinberg (2018), Simplicial closure and higher-order link prediction"
  url: https://raw.githubusercontent.com/arbenson/ScHoLP-Data/c830836d89870e41c665bfbac60adac42c766970/email-Enron/
  files:
    email-Enron-nverts.txt.gz: "1990254c76b2a6c0d19b9037ea6a311baf10ce7343e46a9be6f242762119f889"
    email-Enron-simplices.txt.gz: "caa6044fab648c83b8b8ecb6f5051423d321f3f2a7b1f3dc6b6c8e4ace4566ef"
    email-Enron-times.txt.gz: "8d69352d94655487f029ed0ac3049207fb1c8604786d35a1f2885a3eeee25bcb"
    email-Enron-node-labels.txt.gz: "b2522a71b88a5c08aa0d8cec184b76cb8d3123789a5ae82b8e48e18d2b2e5ade"
