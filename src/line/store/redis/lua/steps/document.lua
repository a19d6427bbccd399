-- Reads a document, or replaces it if the caller has seen its last version.
-- Keys   `document`, a hash of `revision` and `text`
-- ARGV   the revision that the caller knows, as JSON; and to replace it, the new one and its text
-- Reply  Document

local json = require("json")
local keys = require("keys")
local time = require("time")

local known = json.given(cjson.decode(ARGV[1]))
local revision = redis.call("HGET", keys.document, "revision") or nil
local text
if revision ~= known then
  text = redis.call("HGET", keys.document, "text") or nil
elseif ARGV[2] then
  revision = cjson.decode(ARGV[2])
  redis.call("HSET", keys.document, "revision", revision, "text", ARGV[3])
end
return json.encode({ now = time.now, revision = revision, text = text })
