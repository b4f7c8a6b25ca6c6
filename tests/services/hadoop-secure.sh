# The part of `hadoop` that turns on Kerberos, RPC privacy, encrypted transfer and TLS.
# HOWDAH_TEST_KDC names the folder of `kerberos start`.
# shellcheck shell=bash disable=SC2154  # `hadoop` sets dir and offset.

secure() {  # TOKEN-MILLISECONDS
  local kdc=${HOWDAH_TEST_KDC:?}
  jvm+=("-Djava.security.krb5.conf=$kdc/krb5.conf")
  sed -i "s|^exec java|& ${jvm[-1]}|" "$dir/bin/hadoop-java"
  amend core-site.xml <<KEYS
hadoop.security.authentication=kerberos
hadoop.rpc.protection=privacy
hadoop.http.filter.initializers=org.apache.hadoop.security.AuthenticationFilterInitializer
hadoop.http.authentication.type=kerberos
hadoop.http.authentication.kerberos.principal=HTTP/localhost@HOWDAH.TEST
hadoop.http.authentication.kerberos.keytab=$kdc/services.keytab
KEYS
  amend hdfs-site.xml <<KEYS
dfs.block.access.token.enable=true
dfs.http.policy=HTTPS_ONLY
dfs.data.transfer.protection=privacy
dfs.encrypt.data.transfer.cipher.suites=AES/CTR/NoPadding
dfs.namenode.delegation.token.renew-interval=$1
dfs.namenode.https-address=localhost:$((19871 + offset))
dfs.namenode.kerberos.principal=hdfs/localhost@HOWDAH.TEST
dfs.namenode.keytab.file=$kdc/services.keytab
dfs.datanode.https.address=localhost:$((19865 + offset))
dfs.datanode.kerberos.principal=hdfs/localhost@HOWDAH.TEST
dfs.datanode.keytab.file=$kdc/services.keytab
dfs.web.authentication.kerberos.principal=HTTP/localhost@HOWDAH.TEST
dfs.web.authentication.kerberos.keytab=$kdc/services.keytab
KEYS
  amend yarn-site.xml <<KEYS
yarn.http.policy=HTTPS_ONLY
yarn.resourcemanager.webapp.https.address=localhost:$((18090 + offset))
yarn.resourcemanager.principal=yarn/localhost@HOWDAH.TEST
yarn.resourcemanager.keytab=$kdc/services.keytab
yarn.nodemanager.webapp.https.address=localhost:$((18044 + offset))
yarn.nodemanager.principal=yarn/localhost@HOWDAH.TEST
yarn.nodemanager.keytab=$kdc/services.keytab
yarn.nodemanager.admin-env=JAVA_TOOL_OPTIONS=${jvm[-1]}
KEYS
  site ssl-server.xml <<KEYS
ssl.server.keystore.location=$kdc/server.p12
ssl.server.keystore.type=pkcs12
ssl.server.keystore.password=howdah-test
ssl.server.keystore.keypassword=howdah-test
KEYS
  site ssl-client.xml <<KEYS
ssl.client.truststore.location=$kdc/trusted.p12
ssl.client.truststore.type=pkcs12
ssl.client.truststore.password=howdah-test
KEYS
  # Principals and certificates name the host.
  sed -i 's/127\.0\.0\.1/localhost/' "$dir"/conf/*-site.xml
  export KRB5_CONFIG=$kdc/krb5.conf KRB5CCNAME=$dir/ticket CURL_CA_BUNDLE=$kdc/ca.pem
  kinit -kt "$kdc/services.keytab" hdfs/localhost
  login=(--negotiate -u :)
  name_node=https://localhost:$((19871 + offset))
}

# Anyone may make folders in the root, as on the cluster without Kerberos, where the tests are the superuser.
open_root() {
  curl -sSf --noproxy '*' "${login[@]}" -X PUT "$name_node/webhdfs/v1/?op=SETPERMISSION&permission=1777"
}

start_secure_yarn() {
  javac -cp "$dir/lib/*" -d "$dir/conf" "$(dirname "$0")/SecureIOUtils.java"
  start_one_manager
  daemon nodemanager yarn.server.nodemanager.NodeManager
  await "https://localhost:$((18090 + offset))/ws/v1/cluster/metrics" 'activeNodes"?[:>]"?1'
}
