-- Adds up the nodes' traffic, and keeps the dashboard's history. It touches no line and no turn.
-- Input  Report
-- Reply  Reported

local constants = require("constants")
local json = require("json")
local keys = require("keys")
local records = require("records")
local room = require("room")
local step = require("step")

local format, state, clock = string.format, room.state, room.clock
local CHECK_OUTCOMES = { "passed", "failed", "unanswered" }

-- Adds what the node has counted to the totals.
---@param report table
local function add_report(report)
  local open = report.unanswered
  local entry = format("%d %d %d %d", report.sequence, clock, open.requests, open.longest)
  redis.call("HSET", keys.nodes, report.node, entry)
  for field, amount in pairs(report.counts) do
    records.count(field, nil, amount)
  end
  records.save()
  redis.call("HINCRBY", keys.traffic, "errors", report.traffic.errors)
  for bucket, answers in ipairs(report.traffic.latencies) do
    if answers > 0 then
      redis.call("HINCRBY", keys.traffic, bucket, answers)
    end
  end
  for _, outcome in ipairs(CHECK_OUTCOMES) do
    room.count("checks_" .. outcome, report.checks[outcome])
  end
end

-- Those that have reported lately, and their open requests. Every other entry is dropped.
local function live_nodes()
  local nodes, unanswered = json.list({}), { requests = 0, longest = 0 }
  local entries = redis.call("HGETALL", keys.nodes)
  for i = 1, #entries, 2 do
    local reported_at, open, longest = string.match(entries[i + 1], " (%d+) (%d+) (%d+)")
    if reported_at and tonumber(reported_at) > clock - constants.NODE_TIMEOUT then
      nodes[#nodes + 1] = entries[i]
      unanswered.requests = unanswered.requests + tonumber(open)
      unanswered.longest = math.max(unanswered.longest, tonumber(longest))
    else
      redis.call("HDEL", keys.nodes, entries[i])
    end
  end
  return nodes, unanswered
end

---@param node string
---@param summary table
local function keep_summary(node, summary)
  if redis.call("HLEN", keys.sources) < constants.MAX_SUMMARIES or redis.call("HEXISTS", keys.sources, node) == 1 then
    json.list(summary.top)
    redis.call("HSET", keys.sources, node, json.encode(summary))
  end
end

-- Each node's busiest addresses. Summaries that have lapsed are dropped.
local function summaries_json()
  local live, summaries = {}, redis.call("HGETALL", keys.sources)
  for i = 1, #summaries, 2 do
    if tonumber(string.match(summaries[i + 1], '"until":(%d+)')) > room.now then
      live[#live + 1] = summaries[i + 1]
    else
      redis.call("HDEL", keys.sources, summaries[i])
    end
  end
  return "[" .. table.concat(live, ",") .. "]"
end

---@param bucket_count number
local function total_traffic(bucket_count)
  local buckets, latencies = {}, {}
  for bucket = 1, bucket_count do
    buckets[bucket] = bucket
  end
  for bucket, answers in ipairs(redis.call("HMGET", keys.traffic, unpack(buckets))) do
    latencies[bucket] = tonumber(answers) or 0
  end
  return { errors = tonumber(redis.call("HGET", keys.traffic, "errors")) or 0, latencies = latencies }
end

local function total_checks()
  local checks = {}
  for _, outcome in ipairs(CHECK_OUTCOMES) do
    checks[outcome] = state["checks_" .. outcome]
  end
  return checks
end

local function counts_json()
  local counts, fields = {}, redis.call("HGETALL", keys.counts)
  for i = 1, #fields, 2 do
    counts[#counts + 1] = format('"%s":%s', fields[i], fields[i + 1])
  end
  return "{" .. table.concat(counts, ",") .. "}"
end

return step.run(function(report)
  json.without_nulls(report)
  if math.max(0, unpack(report.traffic.latencies)) > 0 then
    room.note_change()
  end
  local last_sequence = string.match(redis.call("HGET", keys.nodes, report.node) or "", "%S+")
  if not last_sequence or report.sequence > tonumber(last_sequence) then
    add_report(report)
  end
  if report.sources then
    keep_summary(report.node, report.sources)
  end
  if report.adapted and report.follows == room.optional("adapted_at") then
    local adapted = json.without_nulls(report.adapted)
    state.adapted, state.adapted_base = adapted.admit or 0, adapted.base or 0
    state.adapted_strain, state.adapted_at = adapted.strain, adapted.at
  end
  if report.point and clock >= state.charted_at + constants.HISTORY_STEP then
    state.charted_at = clock
    redis.call("RPUSH", keys.history, report.point)
    redis.call("LTRIM", keys.history, -constants.HISTORY_LENGTH, -1)
  end

  local nodes, unanswered = live_nodes()
  return format(
    '{"last_sequence":%s,"nodes":%s,"traffic":%s,"checks":%s,"unanswered":%s,"sources":%s,"counts":%s}',
    last_sequence or "null",
    json.encode(nodes),
    json.encode(total_traffic(#report.traffic.latencies)),
    json.encode(total_checks()),
    json.encode(unanswered),
    summaries_json(),
    counts_json()
  )
end)
