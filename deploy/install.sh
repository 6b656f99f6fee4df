#!/usr/bin/env bash
# Install qcdaemon as a system service, or upgrade it. Run it as root, from a checkout; it is safe to run again.
#   deploy/install.sh           takes the pinned packages from the package index
#   deploy/install.sh WHEELS    takes everything from a folder that `make wheels` filled, with no network
# With PDF=1, it adds the optional extra for PDF reports. Upgrades keep that, unless PDF=0.
# With BACKUP=0, an upgrade makes no backup first. PYTHON names another interpreter.
set -euo pipefail
umask 022

deploy=$(cd "$(dirname "$0")" && pwd)
home=/opt/qcdaemon
site=/var/lib/qcdaemon
python=${PYTHON:-/usr/bin/python3}
release=$home/$(date +%Y%m%d-%H%M%S)

fail() { echo "$*" >&2; exit 1; }
as_service() { (cd $site && runuser -u qcdaemon -- "$@"); }
wants_backup() { [ "${BACKUP:-}" != 0 ] && [ -e $home/current ] && [ -e $site/qcdaemon.toml ]; }
skip_backup="To upgrade without this backup, make sure that you have a recent one, and run: sudo BACKUP=0 $0 $*"

# The backup is as large as the records. The spare room is for the new release, and for the service to go on working.
require_room_for_backup() {
  local data needed free spare=1000
  data=$(as_service $home/current/bin/python -c '
import pathlib, tomllib
print(tomllib.loads(pathlib.Path("qcdaemon.toml").read_text("utf-8-sig")).get("site", {}).get("data", "data"))
' 2>/dev/null) || fail "$site/qcdaemon.toml cannot be read, so no backup can be made. Run: sudo qcdaemon doctor. $skip_backup"
  (cd $site && [ -d "$data" ]) || return 0
  needed=$(cd $site && du -smD --apparent-size --exclude='replaced-*' "$data" | cut -f1)
  needed=$((needed + spare))
  free=$(df -m --output=avail $site | tail -1)
  [ $free -ge $needed ] ||
    fail "The backup before the upgrade needs $needed MB in $site, which has $((free)) MB free. Nothing was changed. $skip_backup"
}

[ "$(id -u)" = 0 ] || fail "Run this as root."
"$deploy/check-python.sh" "$python"
if wants_backup; then require_room_for_backup; fi

id qcdaemon >/dev/null 2>&1 || useradd --system --user-group --home-dir $site --shell /usr/sbin/nologin qcdaemon
install -d -o qcdaemon -g qcdaemon -m 750 $site

requirements=(-r "$deploy/requirements.txt")
if [ -z "${PDF:-}" ] && $home/current/bin/pip show --quiet plutoprint 2>/dev/null; then PDF=1; fi
if [ "${PDF:-}" = 1 ]; then requirements+=(-r "$deploy/requirements-pdf.txt"); fi

# The new release is built beside the old one, so a failure here leaves the running service as it was.
trap 'rm -rf "$release"' EXIT
"$python" -m venv "$release"
if [ $# -gt 0 ]; then
  "$release/bin/pip" install --quiet --no-index --find-links "$1" "${requirements[@]}" qcdaemon
else
  "$deploy/build-wheel.sh" "$release/bin/pip" "$release"
  "$release/bin/pip" install --quiet "${requirements[@]}" "$release"/qcdaemon-*.whl
fi
runuser -u qcdaemon -- "$release/bin/qcdaemon" --version
if [ ! -e $site/qcdaemon.toml ]; then
  as_service "$release/bin/qcdaemon" init $site
elif wants_backup; then
  as_service $home/current/bin/qcdaemon backup "$site/before-${release##*/}.backup" ||
    fail "The backup failed, so the installed release stays in use. $skip_backup"
fi
trap - EXIT

previous=$(readlink $home/current || true)
ln -sfn "$release" $home/current
find $home -mindepth 1 -maxdepth 1 -type d -name '[0-9]*-[0-9]*' ! -path "$release" ! -path "$previous" -exec rm -rf {} +

# Commands run as the service's user, so that no file in the site ends up belonging to root.
install -m 755 /dev/stdin /usr/local/bin/qcdaemon <<WRAPPER
#!/bin/sh
export QCDAEMON_CONFIG="\${QCDAEMON_CONFIG:-$site/qcdaemon.toml}"
[ "\$(id -u)" = 0 ] || exec $home/current/bin/qcdaemon "\$@"
exec runuser -u qcdaemon -- $home/current/bin/qcdaemon "\$@"
WRAPPER
install -m 644 "$deploy/qcdaemon.service" /etc/systemd/system/

if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl enable qcdaemon
  systemctl restart qcdaemon
else
  echo "systemd is not running, so the service was not started."
fi
echo "Installed. Edit $site/qcdaemon.toml, then run: sudo qcdaemon doctor"
