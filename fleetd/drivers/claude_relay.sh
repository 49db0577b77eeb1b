# Claude Code runs this before each command. On Linux its sandbox has a loopback of its own, so each local
# server in `allow.hosts` gets a relay there, through the sandbox's proxy. The relays end with the command.
if [ -n "${SANDBOX_RUNTIME-}" ] && [ -e /proc/net/tcp ]; then (
    proxy=${HTTP_PROXY#http://}
    for server in $(echo "$FLEET_LOCAL_SERVERS"); do
        socat "TCP4-LISTEN:${server#*:},bind=127.0.0.1,reuseaddr,fork" \
            "PROXY:127.0.0.1:$server,proxyport=${proxy##*:},proxyauth=${proxy%@*}" >/dev/null 2>&1 &
        listening=$(printf ':%04X 00000000:0000 0A' "${server#*:}")
        while kill -0 $! 2>/dev/null && ! grep -q "$listening" /proc/net/tcp; do sleep 0.01; done
    done
) fi
