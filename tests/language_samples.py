"""Short texts in several languages, and English text that is not prose."""

PROSE = {
    "en": "The minister was in Berlin yesterday, and he spoke with his colleagues.",
    "de": "Der Minister war gestern in Berlin und sprach dort mit seinen Kollegen über "
    "die Lage, die sich nicht gebessert hat.",
    "nl": "De minister was gisteren in Brussel voor een gesprek met zijn collega, maar "
    "hij heeft er niet veel over gezegd.",
    "es": "El ministro viajó ayer a Madrid para hablar con sus colegas y no volvió "
    "hasta muy tarde, según los periódicos.",
    "pt": "O ministro foi ontem a Lisboa para falar com os seus colegas e não voltou "
    "até muito tarde, mas isso é normal.",
    "fr": "Le ministre était hier à Paris pour parler avec ses collègues, mais il "
    "n'est pas resté dans la ville.",
    "ru": "Министр вчера был в Москве и говорил с коллегами о том, что это было очень "
    "трудное время для всех.",
    "uk": "Міністр учора був у Києві і говорив з колегами про те, що це був дуже "
    "важкий час для всіх.",
    "zh": "部长昨天去了北京，和他的同事谈了很长时间。",
    "ja": "大臣はきのう東京に行って、同僚と長い時間話しました。",
    "ko": "장관은 어제 서울에 가서 동료들과 오랫동안 이야기했다.",
}
SWAHILI = (
    "Waziri alikwenda Nairobi jana na alizungumza na wenzake kwa muda mrefu kuhusu "
    "hali ya uchumi wa nchi."
)
NAMES = (
    "Ludwig van Beethoven\nLeonardo da Vinci\nUrsula von der Leyen\nCharles de Gaulle\n"
    "Inés de la Cruz\nAmara Okafor\nAnna Kowalska\nNguyen Van An\nOmar al Farouk\n"
    "Vincent van den Berg\nMaria dos Santos\nJosef zu Falkenstein\n"
)
ENGLISH_NON_PROSE = {
    "query": "any cheap sushi places near me",
    "homographs": "im hungry and want a tasty burger",
    "tweet": "@dunmore omg cant wait 4 tonite lol #hyped https://example.com/de/la/que",
    "table": "Name\tCity\tFirm\nAmara Okafor\tNairobi\tDunmore\nLi Na\t北京\tAcme",
    "biomedical": "IL-2 gene expression requires reactive oxygen production by "
    "5-lipoxygenase in primary T lymphocytes",
    "json": '{"user_id": 7, "first_name": "Inés", "tags": ["new", "paid", "late"]}',
    "names": NAMES,
    "short": "Danke schon",
    "numbers": "1 2 3",
    "empty": "",
}
