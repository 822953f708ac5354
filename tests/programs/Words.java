import java.util.*;
import java.util.stream.*;

/** Keeps the JVM's compilers and collector busy. The argument is the number of rounds. */
public class Words
{
	public static void main(String[] arguments)
	{
		int rounds = Integer.parseInt(arguments[0]);
		Random random = new Random(rounds);
		long total = 0;
		for (int round = 0; round < rounds; round++) {
			Map<String, Long> counts =
			    Stream.generate(() -> String.format("%x-%d", random.nextInt(4096), random.nextInt(9)))
			        .limit(20000)
			        .filter(word -> word.matches("[0-9a-f]+-[1-7]"))
			        .collect(Collectors.groupingBy(word -> word, TreeMap::new, Collectors.counting()));
			total += counts.size();
		}
		System.out.println(total);
	}
}
