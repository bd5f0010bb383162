-- Sends one review, with a new number wherever it says @N@ and 123 copies of text for @REPEAT123:text@, and checks every reply.
local threads = {}
function setup(thread) table.insert(threads, thread) end

local pieces, headers, expected, count = {}, { ["Content-Type"] = "application/json" }, nil, 0
wrong, shed = 0, 0

-- The API server waits a second after a 429. wrk does not say which connection is next, so the next one waits.
local waited = 0
local function retryAfter()
  if waited == shed then return 0 end
  waited = waited + 1
  return 1000
end

function init(args)
  local review = args[1]:gsub("@REPEAT(%d+):(.-)@", function(copies, text) return text:rep(tonumber(copies)) end)
  for piece in (review .. "@N@"):gmatch("(.-)@N@") do table.insert(pieces, piece) end
  expected, count = '"allowed":' .. args[2], tonumber(args[3])
  mayShed = args[4] == "true"
  -- wrk calls `delay` only if it is defined, and pays for a timer on every request if it is.
  if mayShed then delay = retryAfter end
end

function request()
  count = count + 1
  return wrk.format("POST", nil, headers, table.concat(pieces, string.format("%d", count)))
end

function response(status, _, body)
  if status == 429 and mayShed then shed = shed + 1 return end
  local right = status == 200 and body:find(expected, 1, true) and body:find('"uid":"bench-', 1, true)
  if not right or body:find("not checked", 1, true) then wrong = wrong + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  io.write(string.format('RESULT {"requests":%d,"micros":%d,"p50":%d,"p99":%d,"failed":%d,"shed":%d}\n',
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), failed, threads[1]:get("shed")))
end
