"""Hadoop's site files, by name. Anything not here, ports included, keeps Hadoop's default.

Values are templates for str.format, with the fields home, jars, master and java_options.
"""

# Containers run as the system's user, who is neither of these and has no rights in HDFS.
DAEMON_USER, USER = "hadoop", "alice"

# The class data archive applies only if the jars lead the class path, and YARN puts the working
# directory first. Doing it with -cp leaves CLASSPATH as a task would find it on any cluster.
# By default a JVM reserves 1 GB for classes, and then Hadoop's own fail the virtual memory check.
CONTAINER_JVM = "{java_options} -Xmx384m -XX:CompressedClassSpaceSize=128m -cp {jars}:$CLASSPATH"

CLIENT_POLLING = {
    "mapreduce.client.completion.pollinterval": 100,
    "mapreduce.client.progressmonitor.pollinterval": 100,
}

LOCAL = {
    "core-site": {"fs.defaultFS": "file:///", "hadoop.tmp.dir": "{home}/tmp/local"},
    "mapred-site": {
        "mapreduce.framework.name": "local",
        "mapreduce.jobtracker.staging.root.dir": "{home}/tmp/local/staging",
        "mapreduce.task.io.sort.mb": 16,
        **CLIENT_POLLING,
    },
}

YARN = {
    "core-site": {
        "fs.defaultFS": "hdfs://{master}:8020",
        "hadoop.tmp.dir": "{home}/tmp",
        "hadoop.user.group.static.mapping.overrides": f"{DAEMON_USER}=;{USER}={USER},analysts",
    },
    "hdfs-site": {
        "dfs.permissions.enabled": "true",
        "dfs.replication": 1,
        # Closing a file often has to wait once for the DataNode's report, by default for 400 ms.
        "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 20,
        "dfs.client.block.write.locateFollowingBlock.retries": 12,
    },
    "yarn-site": {
        "yarn.resourcemanager.hostname": "{master}",
        "yarn.application.classpath": "$HADOOP_CONF_DIR,{jars}",
        "yarn.node-attribute.fs-store.root-dir": "file://{home}/tmp/node-attribute",
        "yarn.nodemanager.aux-services": "mapreduce_shuffle",
        # A finished job's master keeps its share for 5 s, while the next job is already running.
        "yarn.nodemanager.resource.memory-mb": 6144,
        "yarn.nodemanager.pmem-check-enabled": "true",
        "yarn.nodemanager.vmem-check-enabled": "true",
        # Otherwise YARN leaves both checks to cgroups, even where it uses none.
        "yarn.nodemanager.resource.memory.enforced": "false",
        # Often enough to see a process that lives for a second; the default is 3 s.
        "yarn.nodemanager.container-monitor.interval-ms": 300,
        # Above the default of 90, jobs would wait for ever.
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
        "yarn.client.application-client-protocol.poll-interval-ms": 50,
    },
    "capacity-scheduler": {
        "yarn.scheduler.capacity.root.queues": "default",
        "yarn.scheduler.capacity.root.default.capacity": 100,
        "yarn.scheduler.capacity.maximum-am-resource-percent": 0.5,
    },
    "mapred-site": {
        "mapreduce.framework.name": "yarn",
        "mapreduce.application.classpath": "{jars}",
        "mapreduce.jobhistory.address": "{master}:10020",
        "mapreduce.jobhistory.webapp.address": "{master}:19888",
        # By default this lies in a directory that only the history server's group may enter.
        "mapreduce.jobhistory.intermediate-done-dir": "/finished-jobs",
        "yarn.app.mapreduce.am.resource.mb": 1024,
        "yarn.app.mapreduce.am.command-opts": CONTAINER_JVM,
        "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
        # Each container also holds a Python process and at times a second JVM.
        "mapreduce.map.memory.mb": 1024,
        "mapreduce.map.java.opts": CONTAINER_JVM,
        "mapreduce.reduce.memory.mb": 1024,
        "mapreduce.reduce.java.opts": CONTAINER_JVM,
        "mapreduce.task.io.sort.mb": 16,
        # With few cores, spare attempts and early reducers only slow the others down.
        "mapreduce.map.speculative": "false",
        "mapreduce.reduce.speculative": "false",
        "mapreduce.job.reduce.slowstart.completedmaps": 1.0,
        **CLIENT_POLLING,
    },
}

# With two nodes, either may be killed. The cluster then notices in seconds, not in ten minutes.
_SURVIVING = {
    "core-site": {"ipc.client.connect.max.retries": 3},
    "hdfs-site": {
        "dfs.replication": 2,
        "dfs.heartbeat.interval": 1,
        "dfs.namenode.heartbeat.recheck-interval": 10_000,
        "dfs.client.block.write.replace-datanode-on-failure.policy": "NEVER",
    },
    "yarn-site": {
        "yarn.nm.liveness-monitor.expiry-interval-ms": 20_000,
        "yarn.client.nodemanager-connect.max-wait-ms": 5000,
        "yarn.client.nodemanager-connect.retry-interval-ms": 1000,
        # A node has room for two of the containers, so that a job needs both nodes.
        "yarn.nodemanager.resource.memory-mb": 4096,
        "yarn.scheduler.minimum-allocation-mb": 2048,
    },
    "mapred-site": {"mapreduce.reduce.shuffle.connect.timeout": 5000},
}
TWO_NODES = {stem: {**own, **_SURVIVING.get(stem, {})} for stem, own in YARN.items()}
