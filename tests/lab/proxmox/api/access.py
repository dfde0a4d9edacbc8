"""/access"""

from typing import Any

from ..errors import BadParameters, Refusal
from ..front.routes import Call, route
from ..model.access import all_privileges
from ..model.properties import split_list

TOP_PATHS = {"/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"}


@route("POST", "/access/ticket", "username! password! realm new-format")
def sign_in(call: Call) -> dict[str, Any]:
    if "@" not in (user := call["username"]):
        user += f"@{call.get('realm')}"
    name, ticket = call.cluster.access.sign_in(user, call["password"], call.cluster.clock.now())
    reply = {"username": user, "ticket": name, "CSRFPreventionToken": ticket.csrf, "cap": {}}
    return reply | ({"NeedTFA": 1} if ticket.needs_second_factor else {"clustername": "lab"})


@route("GET", "/access/permissions", "path userid")
def permissions(call: Call) -> dict[str, dict[str, int]]:
    cluster, who = call.cluster, call.get("userid", call.user)
    if who != call.user:
        call.need("/access", "Sys.Audit")
    paths = TOP_PATHS | {path for path, _, _ in cluster.access.acl}
    paths |= {f"/vms/{guest.vmid}" for guest in cluster.guests.values() if guest.pool}
    if asked := call.get("path"):
        return {asked: dict.fromkeys(cluster.privileges(who, asked), 1)}
    granted = {path: dict.fromkeys(cluster.privileges(who, path), 1) for path in paths}
    return {path: privileges for path, privileges in granted.items() if privileges}


@route("GET", "/access/users")
def users(call: Call) -> list[dict[str, Any]]:
    sees_all = call.may("/access/groups", "User.Modify|Sys.Audit")
    visible = call.cluster.access.users if sees_all else [call.user.partition("!")[0]]
    return [{"userid": user, "enable": 1, "expire": 0} for user in sorted(visible)]


@route("GET", "/access/roles")
def roles(call: Call) -> list[dict[str, Any]]:
    access = call.cluster.access
    return [
        {"roleid": name, "privs": ",".join(sorted(held))}
        | {"special": int(name not in access.custom_roles)}
        for name, held in access.roles().items()
    ]


@route("POST", "/access/roles", "roleid! privs", needs="/access Sys.Modify")
def add_role(call: Call) -> None:
    wanted = set(split_list(call.get("privs")))
    if unknown := wanted - all_privileges(call.cluster.profile):
        raise BadParameters({"privs": f"invalid format - invalid privilege '{min(unknown)}'\n"})
    if call["roleid"] in call.cluster.access.roles():
        raise Refusal(f"create role failed: role '{call['roleid']}' already exists")
    call.cluster.access.custom_roles[call["roleid"]] = wanted


@route("GET", "/access/acl")
def acl(call: Call) -> list[dict[str, Any]]:
    return [
        {"path": path, "ugid": who, "roleid": role, "propagate": int(propagates)}
        | {"type": "token" if "!" in who else "user"}
        for (path, who, role), propagates in call.cluster.access.acl.items()
        if call.may("/access", "Sys.Audit")
    ]


@route("PUT", "/access/acl", "path! roles! users tokens propagate delete")
def change_acl(call: Call) -> None:
    call.need(call["path"], "Permissions.Modify")
    access = call.cluster.access
    for role in split_list(call["roles"]):
        if role not in access.roles():
            raise Refusal(f"ACL update failed: role '{role}' does not exist")
        for who in split_list(call.get("users")) + split_list(call.get("tokens")):
            if who not in access.users and who not in access.tokens:
                raise Refusal(f"ACL update failed: user '{who}' does not exist")
            if call.flag("delete"):
                access.acl.pop((call["path"], who, role), None)
            else:
                access.acl[call["path"], who, role] = call.flag("propagate", True)
