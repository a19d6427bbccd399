-- The first argument of a room's script, `Header` in Rust: the rules in force, and what the calling node has seen.

local json = require("json")

local rules = json.without_nulls(cjson.decode(ARGV[1]))

json.without_nulls(rules.seen)

return rules
