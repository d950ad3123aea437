"""The table of methods. It names their classes and imports none: `fcmseg --help` reads it."""

METHODS = {
    "fcm": "fcmseg.engine.methods.fcm:FuzzyCMeans",
    "hcm": "fcmseg.engine.methods.hcm:HardCMeans",
    "pcm": "fcmseg.engine.methods.pcm:PossibilisticCMeans",
    "lee": "fcmseg.engine.methods.lee:Lee",
    "pcm1": "fcmseg.engine.methods.lee:Pcm1",
    "pfcm": "fcmseg.engine.methods.pfcm:PossibilisticFuzzyCMeans",
    "gk": "fcmseg.engine.methods.gk:GustafsonKessel",
    "gg": "fcmseg.engine.methods.gg:GathGeva",
}
